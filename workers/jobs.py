"""Doing one job, and answering for it whatever the task does."""

import functools
import math
import time
from typing import NamedTuple

import numpy as np

from cladon.protocol import limits
from cladon.protocol.codec import DTYPES
from cladon.protocol.errors import CladonError, InputError, OptionError
from cladon.protocol.messages import Cause, Done, Failed, Job
from cladon.protocol.plan import Plan
from cladon.workers.audit import audit
from cladon.workers.audit_scorer import AuditScorer
from cladon.workers.catalog import Catalog
from cladon.workers.clock import clock
from cladon.workers.devices import device_fault
from cladon.workers.evaluation import Evaluator
from cladon.workers.forks import exit_if_child
from cladon.workers.returns import real_number
from cladon.workers.setups import OtherTaskError, Setups
from cladon.workers.task import Findings
from cladon.workers.tracebacks import explain, shorten
from cladon.workers.trial import after_trial

_CANARY_ATTEMPTS = 3  # so that a task's passing errors don't cost a process each


class Outcome(NamedTuple):
    reply: Done | Failed
    suspect: bool = False  # the failure may be the process's, so a new one should try the job
    broken: bool = False  # the process can't go on


class Jobs:
    def __init__(self, catalog: Catalog, device: str) -> None:
        self._catalog, self.setups = catalog, Setups(catalog, device)

    def perform(self, job: Job) -> Outcome:
        cause: Cause = "setup"
        clock.limit = job.timeout or math.inf
        try:
            try:
                if job.kind == "describe":
                    return Outcome(self._describe(job))
                self.setups.evaluator(job)
                cause = "error"
                reply: Done | Failed = self._run(job)
            finally:
                exit_if_child()
        except (Exception, SystemExit) as error:
            if fault := device_fault(error):
                reply = Failed(lease=job.lease, cause=fault, error=explain(error))
                return Outcome(reply, suspect=True, broken=fault == "device")
            if cause == "setup" and isinstance(error, OptionError):
                cause = "input"
            elif isinstance(error, OtherTaskError) and not self._catalog.embedded:
                cause = "mismatch"  # the run can wait for a worker that has the right one
            reply = Failed(lease=job.lease, cause=cause, error=explain(error))
            if cause != "error":
                return Outcome(reply, suspect=not isinstance(error, InputError | OtherTaskError))
        if self._has_failure(job, reply) and self._fails_a_canary(job):
            return Outcome(reply, suspect=True, broken=not job.canary)
        return Outcome(reply)

    def _has_failure(self, job: Job, reply: Done | Failed) -> bool:
        """It also notes a row that succeeded, as the canary of that run in this process."""
        if isinstance(reply, Failed):
            return True
        if job.kind != "evaluate":
            return False
        evaluator, failed = self.setups.evaluator(job), np.isnan(reply.rows["fitness"])
        if evaluator.canary is None and not failed.all():
            evaluator.canary = job.rows.take([int(failed.argmin())])
        return bool(failed.any())

    def _fails_a_canary(self, job: Job) -> bool:
        """Whether this process now fails a genome that is known to be sound."""
        try:
            evaluator = self.setups.evaluator(job)
        except Exception:
            return True
        canary = job.rows if job.canary else evaluator.canary
        if canary is None:
            return False
        return not any(evaluator.succeeds(canary) for _ in range(_CANARY_ATTEMPTS))

    def _describe(self, job: Job) -> Done:
        task = self.setups.undescribed(job)
        description, seconds = self._catalog.describe(task), 0.0
        if task.needs_trial:
            description, seconds = after_trial(task, description)
        return Done(lease=job.lease, seconds=seconds, description=description.model_dump_json())

    def _run(self, job: Job) -> Done:
        start = time.perf_counter()
        fields: dict[str, object] = {}
        if job.audit:
            plan = Plan.model_validate_json(job.plan)
            scorer = AuditScorer(plan, job.rows, functools.partial(self.setups.evaluator, job))
            fields["verdict"] = audit(scorer, job.audit)
        elif job.kind == "finalize":
            fields = _finalize(self.setups.evaluator(job), job)
        elif job.kind == "measure":
            clock.start(limits.FINALIZE_SECONDS + clock.limit)
            fields["rows"] = self.setups.evaluator(job).measure(job.rows)
        else:
            fields["rows"], error = self.setups.evaluator(job).evaluate(job.rows)
            if error:
                fields["error"] = shorten(error)
        fields |= self.setups.take_report(job)
        fields |= {"lease": job.lease, "seconds": time.perf_counter() - start}
        return Done.model_validate(fields)


def _finalize(evaluator: Evaluator, job: Job) -> dict[str, object]:
    clock.start(limits.FINALIZE_SECONDS + 100 * clock.limit)
    findings = evaluator.finalize(job.rows)
    if not isinstance(findings, Findings):
        raise CladonError(f"finalize must return cladon.Findings, not {type(findings).__name__}.")
    metrics = {name: real_number(v, f"metric {name}") for name, v in findings.metrics.items()}
    arrays = {name: np.asarray(array) for name, array in findings.arrays.items()}
    for name, array in arrays.items():
        if array.dtype.str not in DTYPES:
            raise CladonError(f"The array {name} must hold real numbers, not {array.dtype}.")
    return {"metrics": {n: v for n, v in metrics.items() if math.isfinite(v)}, "arrays": arrays}
