"""`cladon replay`: finding a stored champion's gait, and writing it out."""

from pathlib import Path

from cladon.analysis.gait import Gait
from cladon.analysis.replay import write_replay
from cladon.client.results import Run, Study
from cladon.protocol.errors import InputError, show
from cladon.results.finding import choose_runs, find_study, latest_folder


def replay_best(
    results: Path | None,
    key: str | None,
    treatment: str | None,
    replicate: int | None,
    output: Path | None,
) -> tuple[Path, Path]:
    results = results or latest_folder()
    study = find_study(results, key)
    run = _fittest_walker(study, treatment, replicate)
    title = f"{run.task}, {run.treatment} #{run.replicate}: {run.metrics['distance']:.2f} m"
    return write_replay(Gait.from_arrays(run.arrays), title, output or Path("replay.gif"))


def _fittest_walker(study: Study, treatment: str | None, replicate: int | None) -> Run:
    runs = choose_runs(study, treatment, replicate)
    walkers = [run for run in runs if run.task.startswith("hexapod:")]
    if not walkers:
        raise InputError(
            f"Study {study.id} ran {show(runs[0].task)}, and only a hexapod can be replayed. Name"
            " another state folder or --study."
        )
    recorded = [run for run in walkers if run.metrics]
    if not recorded:
        raise InputError(
            f"A gait is recorded when its run finishes, but run {walkers[0].id} is"
            f" {walkers[0].status}. If it was interrupted, resume it."
        )
    return max(recorded, key=lambda run: run.metrics["distance"])
