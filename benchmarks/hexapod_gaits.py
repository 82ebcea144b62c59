"""How far evolved hexapods walk, beside random search. Hours in PyBullet; the same state resumes.

python -m benchmarks.hexapod_gaits mujoco evolve --state cladon-runs/gaits
"""

import argparse
from pathlib import Path
from statistics import median

import cladon


def experiment(options: argparse.Namespace) -> dict[str, object]:
    common = {
        "name": f"hexapod-{options.method}",
        "seed": 0,
        "replicates": options.replicates,
        "task": {"name": "hexapod", "engine": options.engine, "jitter": options.jitter},
    }
    if options.method == "random":
        # A first population is drawn at random, so this is that many independent samples.
        return common | {
            "algorithm": {"population": options.evaluations},
            "stop": {"generations": 0},
        }
    return common | {
        "objectives": ["modular-diversity"],
        "algorithm": {"population": options.population},
        "stop": {"evaluations": options.evaluations, "fitness": options.metres / 12.5},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["pybullet", "mujoco"])
    parser.add_argument("method", choices=["evolve", "random"])
    parser.add_argument("--replicates", type=int, default=5)
    parser.add_argument("--evaluations", type=int, default=30_000)
    parser.add_argument("--population", type=int, default=100)
    parser.add_argument("--metres", type=float, default=8, help="a run stops at this distance")
    parser.add_argument("--jitter", type=float, default=0, help="metres, in the start height")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--state", type=Path)
    options = parser.parse_args()
    study = cladon.run(experiment(options), state=options.state, workers=options.workers)
    print("replicate  evaluations  failed  metres  after a nudge  peak height  past a limit")
    for run in study.runs:
        m = run.metrics
        print(
            f"{run.replicate:9}  {run.evaluations:11,}  {run.failed_evaluations:6}"
            f"  {m['distance']:6.2f}  {m['nudged_distance'] / m['distance']:13.0%}"
            f"  {m['peak_height']:9.2f} m  {m['joint_overshoot']:8.3f} rad"
        )
    print(f"median: {median(run.metrics['distance'] for run in study.runs):.2f} m")


if __name__ == "__main__":
    main()
