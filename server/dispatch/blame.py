"""Whose fault a failure is: the genome's, or the worker's.

A row that fails is split off until it fails alone. Its worker then gets a control: a genome that
has succeeded before. Only if that passes does the failure count against the row, and it takes two
such witnesses, or all the workers there are. A worker that keeps failing controls is set aside.
"""

import math
from collections.abc import Collection, Iterable

import structlog

from cladon.protocol.messages import Cause
from cladon.server.dispatch.order import Blamed, Failure, Order, Unservable, Work
from cladon.server.dispatch.roster import Roster, Worker

log = structlog.get_logger()

STRIKES = 8
CRASHES = 3  # of one row, since someone may simply have killed a process
_WORKERS_WITHOUT_A_CONTROL = 5
_TIMEOUTS_ASIDE = 6


class Blame:
    def __init__(self, roster: Roster, timeout: float | None) -> None:
        """Other workers may turn up for `timeout` seconds after a start or a loss. None: never."""
        self._roster, self._timeout = roster, timeout
        self._expecting_until = -math.inf
        self.controls: list[tuple[Worker, Order, Work]] = []  # to be sent before anything else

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
        if work.control_for:
            work.control_for.failures[-1].witnessed = True
            self._judge(order, work.control_for, now)
        for failure in work.failures:
            if failure.worker != worker.id:
                self._strike(order, failure.worker, failure.error, now)

    def failed(
        self, order: Order, work: Work, worker: Worker, cause: Cause, error: str, now: float
    ) -> None:
        size, order.refused = len(work.rows), cause == "input"
        if work.control_for:
            order.retry(work)
            self._strike(order, worker.id, error, now)
        elif cause in ("setup", "input", "mismatch") or (cause == "memory" and size == 1):
            order.retry(work)
            order.patient |= cause == "mismatch"
            self._set_aside(order, worker.id, error, now)
        elif size > 1:
            if cause == "memory":
                order.pace(worker.id, work.kind).most = size // 2
            order.retry(Work(work.kind, work.rows.slice(size // 2, size)))
            order.retry(Work(work.kind, work.rows.slice(0, size // 2)))
        else:
            work.failures.append(Failure(worker.id, cause, error))
            if order.control:
                control = Work("evaluate", order.control, control_for=work)
                self.controls.append((worker, order, control))
            else:
                self._judge(order, work, now)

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
            order.deliver(Blamed(work.kind, work.rows.only(["id"]), last.cause, last.error))
        else:
            order.retry(work)

    def _is_to_blame(
        self, order: Order, work: Work, workers: Collection[bytes], now: float
    ) -> bool:
        counted = [failure for failure in work.failures if failure.witnessed or not order.control]
        tried = {failure.worker for failure in counted}
        if work.failures[-1].cause == "crash" and len(counted) < CRASHES:
            return False
        if order.control:
            return len(tried) >= 2 or tried.issuperset(workers)
        # Nothing has succeeded yet. Every other row gets its chance to become the control first.
        if order.queue and not order.queue[0].failures:
            return False
        everyone = tried.issuperset(workers) and self._may_judge(order, now)
        return everyone or len(tried) >= _WORKERS_WITHOUT_A_CONTROL

    def _may_judge(self, order: Order, now: float) -> bool:
        return bool(order.control) or now >= self._expecting_until

    def _strike(self, order: Order, worker: bytes, error: str, now: float) -> None:
        order.strikes[worker] += 1
        if order.strikes[worker] >= STRIKES:
            self._set_aside(order, worker, error, now)

    def _set_aside(self, order: Order, worker: bytes, error: str, now: float) -> None:
        if worker in self._roster.workers and worker not in order.set_aside:
            order.set_aside[worker], order.set_aside_at = error, now
            log.warning("worker set aside", run=order.run, worker=worker.hex(), why=error)
            self.review([order], now)
