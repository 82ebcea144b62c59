"""The tasks that a worker offers: the built-in ones, and those that it was started with."""

import importlib.util
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cladon.protocol.errors import InputError
from cladon.workers.task import Task
from cladon.workers.tasks import BUILT_IN


class Catalog:
    def __init__(self, locations: Iterable[str]) -> None:
        self._own: dict[str, type[Task[Any]]] = dict(map(_load, locations))

    @property
    def offers(self) -> list[str]:
        return [offer for offer in BUILT_IN if not missing_extra(offer)] + list(self._own)

    def find(self, offer: str) -> type[Task[Any]]:
        """Only what is offered: a name from the network is never imported."""
        found: type[Task[Any]] = self._own.get(offer) or pkgutil.resolve_name(
            BUILT_IN[offer].location
        )
        return found


def missing_extra(offer: str) -> str | None:
    """What to install, if a built-in task can't run here."""
    task = BUILT_IN.get(offer)
    if task is None or task.requires is None or importlib.util.find_spec(task.requires):
        return None
    return (
        f"The {offer.partition(':')[0]} task needs {task.requires}. From the project folder, run:"
        f' pip install ".[{task.extra}]"'
    )


def _load(location: str) -> tuple[str, type[Task[Any]]]:
    module, _, name = location.partition(":")
    if not module or not name.isidentifier():
        raise InputError(f'--task takes MODULE:NAME, as my_tasks:Maze, not "{location}".')
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        task = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise InputError(f"--task {location}: {error}.") from None
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(f"--task {location}: {module} has no task called {name}.")
    if name in BUILT_IN:
        raise InputError(f"--task {location}: a built-in task has that name. Rename yours.")
    return name, task
