"""`cladon.run`, `cladon.open` and `cladon.connect`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.protocol.errors import InputError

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
    tasks: Sequence[str] = (),
    progress: bool | None = None,
    **changes: object,
) -> Study:
    """Evolve a file, a dict or an `Experiment` on this machine, and return the ended study.

    Args:
        state: The folder for the results, by default a new one under ./cladon-runs. The same
            folder again resumes.
        workers: How many processes evaluate, by default one for each core.
        tasks: Your own tasks, each as "MODULE:NAME".
        progress: Whether to show progress on standard error, by default if that is a terminal.
        changes: Top-level keys to replace, such as `seed=3` or `stop={"generations": 100}`.
    """
    from cladon.embedded import new_state_folder, run_embedded
    from cladon.protocol.reading import read_experiment

    checked = read_experiment(experiment, **changes)
    folder = Path(state).expanduser() if state else new_state_folder(checked)
    shown = sys.stderr.isatty() if progress is None else progress
    try:
        return open(folder, run_embedded(checked, folder, workers, tasks, shown=shown))
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The study is saved. To resume, run it with state={str(folder)!r}.")
        raise


def open(state: str | os.PathLike[str], study: str | None = None) -> Study:
    """A stored study, by id or name, or else the folder's latest. No coordinator is needed."""
    from cladon.client.results import Study
    from cladon.server.store import Store

    store = Store(Path(state).expanduser())
    if study is None:
        studies = store.studies()
        if not studies:
            raise InputError(f"{state} holds no study yet.")
        study = studies[-1]["id"]
    return Study(store.study(store.find(study)), store)


def connect(path: str | os.PathLike[str]) -> Client:
    """A client of the coordinator that wrote this client.json, or has this state folder."""
    from cladon.client.blocking import Client

    return Client(path)


def connect_async(path: str | os.PathLike[str]) -> AsyncClient:
    """The same as `connect`, for asyncio."""
    from cladon.client.asynchronous import AsyncClient

    return AsyncClient(path)
