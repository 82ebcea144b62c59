"""Doing one job, and answering for it whatever the task does."""

import functools
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from cladon.protocol import limits
from cladon.protocol.codec import DTYPES
from cladon.protocol.errors import CladonError, OptionError
from cladon.protocol.messages import Cause, Done, Failed, Job
from cladon.protocol.plan import Plan
from cladon.protocol.tasks import TaskSettings
from cladon.workers.catalog import Catalog
from cladon.workers.evaluation import Evaluator
from cladon.workers.tracebacks import explain, shorten
from cladon.workers.trial import FOUND, after_trial

Stopwatch = Callable[[], AbstractContextManager[None]]


class OtherTaskError(CladonError):
    """This worker's task of that name isn't the run's."""


class Jobs:
    def __init__(self, catalog: Catalog, device: str) -> None:
        self._catalog, self._device = catalog, device
        self._evaluator = functools.lru_cache(limits.CACHED_TASKS)(self._set_up)

    def perform(self, job: Job, timed: Stopwatch) -> Done | Failed:
        """`timed` is entered around the part that counts towards the job's timeout."""
        cause: Cause = "setup"
        try:
            if job.kind == "describe":
                return self._describe(job)
            evaluator = self._evaluator(job.plan)
            cause = "error"
            with timed():
                return self._run(evaluator, job)
        except (Exception, SystemExit) as error:
            if cause == "error" and isinstance(error, MemoryError):
                cause = "memory"
            elif cause == "setup" and isinstance(error, OptionError):
                cause = "input"
            elif isinstance(error, OtherTaskError) and not self._catalog.embedded:
                cause = "mismatch"  # the run can wait for a worker that has the right one
            return Failed(lease=job.lease, cause=cause, error=explain(error))

    def _run(self, evaluator: Evaluator, job: Job) -> Done:
        start = time.perf_counter()
        if job.kind == "finalize":
            findings = evaluator.finalize(job.rows)
            metrics = {name: float(value) for name, value in findings.metrics.items()}
            metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
            arrays = {name: np.asarray(array) for name, array in findings.arrays.items()}
            for name, array in arrays.items():
                if array.dtype.str not in DTYPES:
                    raise CladonError(
                        f"The array {name} must hold real numbers, not {array.dtype}."
                    )
            return Done(lease=job.lease, seconds=0, metrics=metrics, arrays=arrays)
        if job.kind == "measure":
            rows, error = evaluator.measure(job.rows), None
        else:
            rows, error = evaluator.evaluate(job.rows)
        seconds = time.perf_counter() - start
        return Done(lease=job.lease, seconds=seconds, rows=rows, error=error and shorten(error))

    def _describe(self, job: Job) -> Done:
        settings = TaskSettings.from_json(job.plan)
        task = self._catalog.find(settings.offer)(settings, 0, self._device)
        description = self._catalog.describe(task)
        if task.needs_trial:
            description = after_trial(task, description)
        return Done(lease=job.lease, seconds=0, description=description.model_dump_json())

    def _set_up(self, plan_json: str) -> Evaluator:
        plan = Plan.model_validate_json(plan_json)
        settings = plan.settings.task
        task = self._catalog.find(settings.offer)(settings, plan.seed, self._device)
        own = self._catalog.describe(task)
        if differences := own.differences(plan.task, FOUND * task.needs_trial):
            raise OtherTaskError(
                f"This worker's {settings.name} isn't the run's: {'; '.join(differences)}."
            )
        return Evaluator(plan, task)
