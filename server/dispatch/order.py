"""A run's standing order with the dispatcher: its queue of work, and what workers made of it."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cladon.protocol import limits
from cladon.protocol.messages import Cause, Done, Job, JobKind
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table
from cladon.protocol.tasks import TaskSettings
from cladon.server.dispatch.pace import Pace


class Blamed(NamedTuple):
    """These rows fail wherever they run."""

    kind: JobKind
    ids: Table
    cause: Cause
    error: str


class Answered(NamedTuple):
    kind: JobKind
    done: Done
    rows: Table  # those that passed the gate


class Unservable(NamedTuple):
    """No worker that offers the task can set it up."""

    error: str
    bad_input: bool


Delivery = Answered | Blamed | Unservable


@dataclass(slots=True)
class Failure:
    """Of one row, alone on one worker."""

    worker: bytes
    cause: Cause
    error: str
    witnessed: bool = False  # whether that worker then passed a control


@dataclass(eq=False, slots=True)
class Work:
    kind: JobKind
    rows: Table
    sent: int = 0  # rows before this one are out
    failures: list[Failure] = field(default_factory=list)
    control_for: Work | None = None  # the row whose failure this one checks
    copies: int = 0  # leases that a batch was ever given
    out: int = 0  # and those still open
    settled: bool = False

    @property
    def left(self) -> int:
        return len(self.rows) - self.sent


@dataclass(eq=False)
class Order:
    run: str
    study: str
    task: TaskSettings
    deliver: Callable[[Delivery], None]
    plan: Plan | None = None
    plan_json: str = ""
    result_bytes: int = 0

    open: bool = True
    queue: deque[Work] = field(default_factory=deque)
    queued_rows: int = 0
    leases: int = 0
    seconds: float = 0.0  # of workers' time
    paces: dict[tuple[bytes, JobKind], Pace] = field(default_factory=dict)
    platforms: set[str] = field(default_factory=set)

    control: Table | None = None  # a row that is known to succeed
    patient: bool = False  # the task is known to work, so it waits for a worker that can run it
    strikes: Counter[bytes] = field(default_factory=Counter)  # in a row, on sound genomes
    set_aside: dict[bytes, str] = field(default_factory=dict)
    set_aside_at: float = 0.0
    refused: bool = False  # the last worker to fail found the task's options wrong

    def follow(self, plan: Plan) -> None:
        """Called by the run, so that a plan that can't be laid out fails that run alone."""
        self.plan_json, self.result_bytes = plan.model_dump_json(), plan.result_bytes
        self.plan = plan

    def add(self, work: Work, *, first: bool = False) -> None:
        (self.queue.appendleft if first else self.queue.append)(work)
        self.queued_rows += len(work.rows)

    def retry(self, work: Work) -> None:
        """Queue a batch again or, for a control, the row that it was to check."""
        work = work.control_for or work
        if self.open:
            # Without a control, untried rows come first, as one of them may become it.
            waits = bool(work.failures) and not self.control
            self.add(Work(work.kind, work.rows, failures=work.failures), first=not waits)

    def take(self, work: Work, size: int) -> Work:
        """The next rows of that queued work, as a batch."""
        rows = work.rows.slice(work.sent, work.sent + size)
        work.sent += size
        self.queued_rows -= size
        if not work.left:
            self.queue.remove(work)
        return Work(work.kind, rows, failures=[*work.failures])

    def close(self) -> None:
        self.open, self.queued_rows = False, 0
        self.queue.clear()

    def rows_in_a_message(self, work: Work) -> int:
        """The most that fit, by the size of the genomes or of their results."""
        size = max(work.rows.nbytes, len(work.rows) * self.result_bytes)
        return max(1, limits.BATCH_BYTES * len(work.rows) // size)

    def job(self, lease: int, batch: Work) -> Job:
        plan = self.task.model_dump_json() if batch.kind == "describe" else self.plan_json
        timeout = self._timeout(batch)
        return Job(lease=lease, kind=batch.kind, plan=plan, rows=batch.rows, timeout=timeout)

    def _timeout(self, batch: Work) -> float | None:
        one = self.task.timeout
        if one is None or batch.kind in ("describe", "measure"):
            return None
        if batch.kind == "finalize":
            return limits.FINALIZE_SECONDS + 100 * one
        # A batch is meant to be short. One that isn't is only split, so no row is wronged.
        return one + (4 * limits.BATCH_SECONDS if len(batch.rows) > 1 else 0)

    @property
    def wanted(self) -> str:
        """What the run lacks when it has no suitable worker, in words."""
        why = [error.rpartition("\n")[2] for error in self.set_aside.values()]
        return f"{self.task.wanted} and doesn't fail ({why[-1]})" if why else self.task.wanted

    def pace(self, worker: bytes, kind: JobKind) -> Pace:
        return self.paces.get((worker, kind)) or self.paces.setdefault((worker, kind), Pace())

    def forget(self, worker: bytes) -> None:
        self.strikes.pop(worker, None)
        self.set_aside.pop(worker, None)
        self.paces = {key: pace for key, pace in self.paces.items() if key[0] != worker}
