"""Gymnasium's classic control problems with default settings: the return on 100 fresh episodes."""

import argparse

from benchmarks.rig import finish, service


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=["Acrobot-v1", "Pendulum-v1"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=None)
    parser.add_argument("--objective", action="append", default=[])
    options = parser.parse_args()
    with service(options.workers) as (client, _):
        for env in options.envs:
            for seed in range(1, options.seeds + 1):
                experiment = {"task": {"name": "gym", "env": env}, "objectives": options.objective}
                run = finish(client, experiment, seed=seed)
                print(
                    f"{env} seed {seed}: {run.metrics['mean_return']:.0f} (confirmed at"
                    f" {run.best_fitness:.0f}) after {run.generations} generations and"
                    f" {run.evaluations:,} episodes",
                    flush=True,
                )


if __name__ == "__main__":
    main()
