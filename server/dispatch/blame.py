"""Whose fault a failure is: the genome's, or the worker's."""

from collections.abc import Collection

from cladon.protocol.messages import Cause
from cladon.server.dispatch.order import Order, Work

STRIKES = 3
CRASHES = 3


def is_to_blame(work: Work, cause: Cause, order: Order, suitable: Collection[bytes]) -> bool:
    """Whether a row that has just failed alone has had a fair trial.

    It has once it fails on two workers that succeed with other genomes, or on all there are.
    """
    if cause == "crash" and len(work.failures) < CRASHES:
        return False  # someone may simply have killed that process
    tried = {worker for worker, _ in work.failures}
    return len(tried & order.proven) >= 2 or tried.issuperset(suitable)


def may_try(worker: bytes, work: Work, suitable: Collection[bytes]) -> bool:
    """A row that failed on a worker goes to another, if there is one."""
    tried = {worker for worker, _ in work.failures}
    return worker not in tried or tried.issuperset(suitable)


def note_success(worker: bytes, work: Work, order: Order) -> dict[bytes, str]:
    """Strike those who failed where this worker succeeded. Returns those who are now out."""
    order.proven.add(worker)
    order.strikes.pop(worker, None)
    out = {}
    for other, error in dict(work.failures).items():
        if other != worker:
            order.strikes[other] += 1
            if order.strikes[other] >= STRIKES:
                out[other] = error
    return out
