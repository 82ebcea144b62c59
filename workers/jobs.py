"""Doing one job, and answering for it whatever the task does."""

import functools
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager

from cladon.protocol import limits
from cladon.protocol.errors import CladonError
from cladon.protocol.messages import Cause, Done, Failed, Job
from cladon.protocol.plan import Plan
from cladon.protocol.tasks import TaskSettings
from cladon.workers.catalog import Catalog
from cladon.workers.evaluation import Evaluator

Stopwatch = Callable[[], AbstractContextManager[None]]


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
            return Failed(lease=job.lease, cause=cause, error=explain(error))

    def _run(self, evaluator: Evaluator, job: Job) -> Done:
        start = time.perf_counter()
        if job.kind == "finalize":
            findings = evaluator.finalize(job.rows)
            metrics = {name: float(value) for name, value in findings.metrics.items()}
            return Done(lease=job.lease, seconds=0, metrics=metrics, arrays=findings.arrays)
        if job.kind == "measure":
            rows, error = evaluator.measure(job.rows), None
        else:
            rows, error = evaluator.evaluate(job.rows)
        seconds = time.perf_counter() - start
        return Done(lease=job.lease, seconds=seconds, rows=rows, error=error and shorten(error))

    def _describe(self, job: Job) -> Done:
        settings = TaskSettings.from_json(job.plan)
        task = self._catalog.find(settings.offer)(settings, 0, self._device)
        return Done(lease=job.lease, seconds=0, description=task.describe().model_dump_json())

    def _set_up(self, plan_json: str) -> Evaluator:
        plan = Plan.model_validate_json(plan_json)
        settings = plan.settings.task
        task = self._catalog.find(settings.offer)(settings, plan.seed, self._device)
        own, wanted = (d.model_dump(exclude={"defaults"}) for d in (task.describe(), plan.task))
        if differences := [f"{k} is {own[k]}, not {wanted[k]}" for k in own if own[k] != wanted[k]]:
            raise CladonError(
                f"This worker's {settings.name} isn't the run's: {'; '.join(differences)}."
            )
        return Evaluator(plan, task)


def explain(error: BaseException) -> str:
    if isinstance(error, CladonError):
        return shorten(str(error))
    return shorten("".join(traceback.format_exception(error)).rstrip())


def shorten(text: str) -> str:
    """A traceback's end says the most."""
    return text.encode(errors="backslashreplace").decode()[-limits.ERROR_LENGTH :]
