"""The tasks that one process has set up: one for each run, until that run ends."""

import contextlib
import gc
import io
import time
import weakref
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from cladon.protocol.errors import CladonError, show
from cladon.protocol.messages import Job
from cladon.protocol.plan import Plan
from cladon.protocol.tasks import TaskSettings
from cladon.workers.catalog import Catalog
from cladon.workers.clock import clock
from cladon.workers.devices import platform_of
from cladon.workers.evaluation import Evaluator
from cladon.workers.generators import seed_globals
from cladon.workers.task import Task
from cladon.workers.trial import FOUND


class OtherTaskError(CladonError):
    """This worker's task of that name isn't the run's."""


@dataclass
class _Setup:
    task: Task[Any]
    evaluator: Evaluator | None = None  # once the run has its plan
    unreported_seconds: float | None = None  # that setting it up took


class Setups:
    def __init__(self, catalog: Catalog, device: str) -> None:
        self._catalog, self._device = catalog, device
        self._by_run: dict[int, _Setup] = {}
        self.count = 0  # ever made

    def undescribed(self, job: Job) -> Task[Any]:
        """For a run that has no plan yet. Its evaluations then use the same set-up."""
        return self._set_up(job, TaskSettings.from_json(job.plan)).task

    def evaluator(self, job: Job, fresh: bool = False) -> Evaluator:
        if fresh:
            self._release(job.run)
        setup = self._by_run.get(job.run)
        if setup and setup.evaluator:
            return setup.evaluator
        plan = Plan.model_validate_json(job.plan)
        setup = setup or self._set_up(job, plan.settings.task)
        own = self._catalog.describe(setup.task)
        if differences := own.differences(plan.task, FOUND * setup.task.needs_trial):
            raise OtherTaskError(
                f"This worker's {plan.settings.task.name} isn't the run's:"
                f" {'; '.join(differences)}."
            )
        setup.evaluator = Evaluator(plan, setup.task)
        return setup.evaluator

    def take_report(self, job: Job) -> dict[str, object]:
        """Fields for the first reply after a set-up: the platform, and how long the set-up took."""
        setup = self._by_run[job.run]
        seconds, setup.unreported_seconds = setup.unreported_seconds, None
        if seconds is None:
            return {}
        return {"platform": platform_of(self._device), "setup_seconds": seconds}

    def keep_only(self, runs: Collection[int]) -> None:
        for run in self._by_run.keys() - set(runs):
            self._release(run)

    def _set_up(self, job: Job, settings: TaskSettings) -> _Setup:
        self._release(job.run)
        clock.stop()
        kind = self._catalog.find(settings.offer)
        own = self._catalog.versions.get(settings.offer)
        if job.version not in (None, own):
            raise OtherTaskError(
                f"This worker's {settings.name} has version {show(own)}, and the experiment asks"
                f" for {show(job.version)}."
            )
        seed_globals(job.seed)  # so that a set-up that draws from them is the same everywhere
        began = time.perf_counter()
        task = kind(settings, job.seed, self._device)
        self.count += 1
        self._by_run[job.run] = _Setup(task, unreported_seconds=time.perf_counter() - began)
        return self._by_run[job.run]

    def _release(self, run: int) -> None:
        if run in self._by_run:
            clock.stop()
            task = weakref.ref(self._by_run.pop(run).task)
            if task():  # it is part of a cycle, and the collector would drop what its files hold
                flush_files()
                gc.collect()


def flush_files() -> None:
    """Write out every open file's buffer."""
    for each in gc.get_objects():
        if issubclass(type(each), io.TextIOWrapper | io.BufferedWriter | io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError, RuntimeError):  # closed, or in mid-write
                each.flush()
