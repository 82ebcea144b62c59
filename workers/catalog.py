"""The tasks that a worker offers: built in, from installed packages, or named at its start."""

import importlib.metadata
import importlib.util
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.extras import TASK_EXTRAS, lack_of
from cladon.protocol.version import version_of
from cladon.workers.child import HANDED
from cladon.workers.function import task_class
from cladon.workers.handover import unwrap
from cladon.workers.locating import tasks_at
from cladon.workers.task import Task
from cladon.workers.tasks import BUILT_IN

ENTRY_POINTS = "cladon.tasks"


class Catalog:
    def __init__(self, tasks: Iterable[object]) -> None:
        """Each is MODULE:NAME, a MODULE for all of its tasks, a launcher's parcel, or a task."""
        self._own: dict[str, type[Task[Any]]] = {}
        self._declared: dict[str, object] = {}
        self.versions: dict[str, str] = {}  # of users' tasks, as far as they have been imported
        self._installed = {
            point.name: point
            for point in importlib.metadata.entry_points(group=ENTRY_POINTS)
            if point.name not in BUILT_IN
        }
        self.embedded = False  # whether this is the only worker that its coordinator will have
        for task in tasks:
            if not isinstance(task, str):
                self._add(task)
            elif task.startswith(HANDED):
                self.embedded = True
                for handed in unwrap(Path(task.removeprefix(HANDED))):
                    self._add(handed)
            else:
                for located in tasks_at(task):
                    self._add(located)

    def _add(self, task: object, name: str | None = None) -> None:
        cls = task_class(task)
        name = name or cls.task_name
        if self._declared.setdefault(name, task) is not task:
            raise InputError(f'Two different tasks are called "{name}". Rename one.')
        self._own[name], self.versions[name] = cls, version_of(task)

    @property
    def offers(self) -> list[str]:
        built_in = [offer for offer in BUILT_IN if not missing_extra(offer)]
        return list(dict.fromkeys([*built_in, *self._own, *self._installed]))

    def find(self, offer: str) -> type[Task[Any]]:
        """Only what is offered: a name from the network is never imported."""
        if offer not in self._own and offer in self._installed:
            self._add(self._installed[offer].load(), name=offer)
        if offer in self._own:
            return self._own[offer]
        found: type[Task[Any]] = pkgutil.resolve_name(BUILT_IN[offer])
        return found

    def describe(self, task: Task[Any]) -> Description:
        """What the task says of itself, with the version of its code unless it gives one."""
        description = task.describe()
        if task.settings.offer not in self._own or "version" in description.model_fields_set:
            return description
        return description.model_copy(update={"version": self.versions[task.settings.offer]})


def missing_extra(offer: str) -> str | None:
    """What to install, if a built-in task can't run here."""
    if offer not in TASK_EXTRAS:
        return None
    module, extra = TASK_EXTRAS[offer]
    return lack_of(module, f"The {offer.partition(':')[0]} task", extra)
