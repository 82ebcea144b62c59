"""`cladon.run`, `cladon.open` and `cladon.connect`."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.protocol.errors import InputError, RunError

if TYPE_CHECKING:
    from cladon.client.asynchronous import AsyncClient
    from cladon.client.blocking import Client
    from cladon.client.results import Study
    from cladon.protocol.reading import Source


def run(
    experiment: Source,
    /,
    *,
    state: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    tasks: Sequence[object] = (),
    plugins: Sequence[str] = (),
    progress: bool | None = None,
    rescore: bool = False,
    **changes: object,
) -> Study:
    """Evolve a task, a file, a dict or an `Experiment` on this machine, and return the study.

    If every run fails, this raises `RunError`. Lesser failures are warned of.

    Args:
        state: The folder for the results, by default a new one under ./cladon-runs. The same
            folder again resumes.
        workers: How many processes evaluate, by default one for each core.
        tasks: Tasks that the experiment holds only by name: each itself, or as "MODULE:NAME".
        plugins: Modules with objectives and algorithms of your own.
        progress: Whether to show progress, by default on a terminal and in a notebook.
        rescore: Score the populations in `state` again and go on, after the task has changed.
        changes: Top-level keys to replace, such as `seed=3` or `stop={"generations": 100}`.
    """
    from cladon.local.embedded import new_state_folder, run_embedded
    from cladon.local.launcher import Launcher
    from cladon.plugins import load_plugins
    from cladon.protocol.reading import read_runnable, tasks_in

    plugins = [plugins] if isinstance(plugins, str) else plugins
    load_plugins(plugins)
    checked = read_runnable(experiment, **changes)
    listed = tasks if isinstance(tasks, list | tuple) else [tasks]
    offered = list(dict.fromkeys([*listed, *tasks_in([experiment, changes])]))
    folder = Path(state).expanduser() if state else new_state_folder(checked)
    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    resume = f"To resume, run it with state={str(folder)!r}."
    launcher = Launcher.for_experiment(checked, folder, workers, offered, plugins)
    id = run_embedded(checked, launcher, resume, shown=shown, rescore=rescore)
    study = open(folder, id)
    _report_failures(study, folder)
    return study


def _report_failures(study: Study, folder: Path) -> None:
    troubled = [run for run in study.runs if run.error]
    failed = [run for run in troubled if run.status == "failed"]
    if len(failed) == len(study.runs):
        error = (InputError if failed[0].bad_input else RunError)(failed[0].error)
        if any(run.champion for run in failed):
            error.add_note(f"What it had found is kept: cladon.open({str(folder)!r}).")
        raise error
    for note in dict.fromkeys(note for run in study.runs for note in run.notes):
        warnings.warn(note, stacklevel=3)
    if troubled:
        count = sum(run.failed_evaluations for run in troubled)
        what = f"{len(failed)} runs" if failed else f"{count:,} evaluations"
        warnings.warn(f"{what} failed. The first:\n{(failed or troubled)[0].error}", stacklevel=3)


def open(state: str | os.PathLike[str], study: str | None = None) -> Study:
    """A stored study as it is now, by id or name, or else the latest. No coordinator is needed."""
    from cladon.client.results import Study
    from cladon.server.snapshot import Snapshot

    snapshot = Snapshot(Path(state).expanduser(), study)
    return Study(snapshot.study(snapshot.id), snapshot)


def connect(path: str | os.PathLike[str]) -> Client:
    """A client of the coordinator that wrote this client.json, or has this state folder."""
    from cladon.client.blocking import Client

    return Client(path)


def connect_async(path: str | os.PathLike[str]) -> AsyncClient:
    """The same as `connect`, for asyncio."""
    from cladon.client.asynchronous import AsyncClient

    return AsyncClient(path)
