"""Whose fault a failure is: the genome's, or the worker's.

A row that fails is split off until it fails alone. Its worker then gets a canary: a genome that
has succeeded before. Only if that passes does the failure count against the row, and it takes two
such witnesses, or all the workers there are. A worker that keeps failing canaries is set aside.

An error may be a passing one, such as a lost connection. So a row that raises is tried again a few
times first, and many times in a run where that has helped before.
"""

import math
from collections.abc import Collection, Iterable
from itertools import pairwise

import structlog

from cladon.protocol.messages import Failed
from cladon.server.dispatch.order import Blamed, Failure, Order, Unservable, Work
from cladon.server.dispatch.roster import Roster, Worker

log = structlog.get_logger()

STRIKES = 8
CRASHES = 3  # of one row, since someone may simply have killed a process
# Attempts at a row that raises: once errors are known to last, before that, and if they don't.
_ATTEMPTS, _FIRST_ATTEMPTS, _FLAKY_ATTEMPTS = 2, 8, 20
_WORKERS_WITHOUT_A_CANARY = 5
_TIMEOUTS_ASIDE = 6


class Blame:
    def __init__(self, roster: Roster, timeout: float | None) -> None:
        """Other workers may turn up for `timeout` seconds after a start or a loss. None: never."""
        self._roster, self._timeout = roster, timeout
        self._expecting_until = -math.inf
        self.canaries: list[tuple[Worker, Order, Work]] = []  # to be sent before anything else

    def expect_workers(self, now: float) -> None:
        if self._timeout is not None:
            self._expecting_until = now + self._timeout

    def may_try(self, worker: bytes, work: Work, order: Order, now: float) -> bool:
        """A row that failed on a worker goes to another, if there is one or may soon be."""
        tried = {failure.worker for failure in work.failures}
        everyone = tried.issuperset(self._roster.suitable(order)[0])
        return worker not in tried or (everyone and self._may_judge(order, now))

    def succeeded(self, order: Order, work: Work, worker: Worker, now: float) -> None:
        order.strikes.pop(worker.id, None)
        if work.canary_for:
            work.canary_for.failures[-1].witnessed = True
            self._judge(order, work.canary_for, now)
        for failure in work.failures:
            if failure.worker != worker.id:
                self._strike(order, failure.worker, failure.error, now)
            order.flaky |= failure.cause == "error" and (
                failure.witnessed or failure.worker == worker.id
            )

    def failed(self, order: Order, work: Work, worker: Worker, reply: Failed, now: float) -> None:
        cause, error, chunk = reply.cause, reply.error, order.task.chunk(worker.info.device)
        order.refused = cause == "input"
        order.time_limit.timeouts += cause == "timeout"
        if cause == "memory" and work.is_divisible and len(work.rows) > chunk:
            order.pace(worker.id, work.kind).shrink(len(work.rows), chunk)
            order.retry(work)
        elif work.canary_for or cause in ("memory", "device"):
            order.retry(work)
            self._strike(order, worker.id, error, now)
        elif cause in ("setup", "input", "mismatch"):
            order.retry(work)
            order.patient |= cause == "mismatch"
            self._set_aside(order, worker.id, error, now)
        elif alone := self._split(order, work, reply) if work.is_divisible else work:
            alone.failures.append(Failure(worker.id, cause, error))
            if not order.canary:
                self._judge(order, alone, now)
            elif cause == "error" and len(alone.failures) < _attempts(order):
                order.retry(alone)
            else:
                canary = Work("evaluate", order.canary, canary_for=alone)
                self.canaries.append((worker, order, canary))

    def _split(self, order: Order, work: Work, reply: Failed) -> Work | None:
        """Queue a failed batch again in parts, less the row at fault if the worker has named it."""
        size, row = len(work.rows), reply.row
        if row is not None and row < size:
            cuts = [0, row, row + 1, size]
        else:  # halving a batch that hangs would cost the whole time limit at each step
            cuts = list(range(size + 1)) if reply.cause == "timeout" else [0, size // 2, size]
        culprit = None
        for start, stop in reversed(list(pairwise(cuts))):
            if (start, stop - 1) == (row, row):
                culprit = work.part(start, stop)
                culprit.failures = work.failures
            elif start < stop:
                order.retry(work.part(start, stop))
        return culprit

    def review(self, orders: Iterable[Order], now: float) -> None:
        """Give workers that were set aside another chance, and give up on tasks that none runs."""
        for order in orders:
            if order.set_aside and not self._roster.suitable(order)[0]:
                waits = order.patient and self._timeout is not None
                if not waits and now >= self._expecting_until:
                    error = next(reversed(order.set_aside.values()))
                    order.deliver(Unservable(error, order.refused))
                    continue
            if self._timeout and now - order.set_aside_at > _TIMEOUTS_ASIDE * self._timeout:
                order.set_aside.clear()

    def _judge(self, order: Order, work: Work, now: float) -> None:
        last = work.failures[-1]
        if self._is_to_blame(order, work, self._roster.suitable(order)[0], now):
            order.has_blamed |= last.cause == "error" and work.kind == "evaluate"
            order.deliver(Blamed(work.kind, work.rows.only(["id"]), last.cause, last.error))
        else:
            order.retry(work)

    def _is_to_blame(
        self, order: Order, work: Work, workers: Collection[bytes], now: float
    ) -> bool:
        # A copy that timed out at the same time is a second witness, as another would take long.
        counted = [
            failure
            for failure in work.failures
            if failure.witnessed or failure.cause == "timeout" or not order.canary
        ]
        tried, cause = {failure.worker for failure in counted}, work.failures[-1].cause
        needs_more = cause == "crash" or (cause == "timeout" and work.kind == "audit")
        if needs_more and len(counted) < CRASHES:
            return False
        if order.canary:
            return len(tried) >= 2 or tried.issuperset(workers)
        # Nothing has succeeded yet. Every other row gets its chance to become the canary first.
        if order.queue and not order.queue[0].failures:
            return False
        everyone = tried.issuperset(workers) and self._may_judge(order, now)
        return everyone or len(tried) >= _WORKERS_WITHOUT_A_CANARY

    def _may_judge(self, order: Order, now: float) -> bool:
        return bool(order.canary) or now >= self._expecting_until

    def _strike(self, order: Order, worker: bytes, error: str, now: float) -> None:
        order.strikes[worker] += 1
        if order.strikes[worker] >= STRIKES:
            self._set_aside(order, worker, error, now)

    def _set_aside(self, order: Order, worker: bytes, error: str, now: float) -> None:
        if worker in self._roster.workers and worker not in order.set_aside:
            order.set_aside[worker], order.set_aside_at = error, now
            log.warning("worker set aside", run=order.run, worker=worker.hex(), why=error)
            self.review([order], now)


def _attempts(order: Order) -> int:
    if order.flaky:
        return _FLAKY_ATTEMPTS
    return _ATTEMPTS if order.has_blamed else _FIRST_ATTEMPTS
