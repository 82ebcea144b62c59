"""A run's standing order with the dispatcher: its queue of work, and what workers made of it."""

from __future__ import annotations

import itertools
import secrets
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cladon.protocol import limits
from cladon.protocol.audit import AuditRequest
from cladon.protocol.messages import Cause, Done, Job, JobKind
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table
from cladon.protocol.tasks import Requirement, TaskSettings
from cladon.server.dispatch.pace import Pace
from cladon.server.dispatch.time_limit import TimeLimit

# A random start, so that no key from an earlier start of the coordinator comes again.
_keys = itertools.count(secrets.randbits(62))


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
    """Of one row, on one worker."""

    worker: bytes
    cause: Cause
    error: str
    witnessed: bool = False  # whether that worker then passed a canary


@dataclass(eq=False, slots=True)
class Work:
    kind: JobKind
    rows: Table
    sent: int = 0  # rows before this one are out
    failures: list[Failure] = field(default_factory=list)
    canary_for: Work | None = None  # the row whose failure this one checks
    copies: int = 0  # leases that a batch was ever given
    out: int = 0  # and those still open
    settled: bool = False
    audit: AuditRequest | None = None

    @property
    def is_divisible(self) -> bool:
        return self.kind in ("evaluate", "measure") and len(self.rows) > 1

    def part(self, start: int, stop: int) -> Work:
        return Work(self.kind, self.rows.slice(start, stop))

    @property
    def left(self) -> int:
        return len(self.rows) - self.sent


@dataclass(eq=False)
class Order:
    run: str
    study: str
    task: TaskSettings
    deliver: Callable[[Delivery], None]
    seed: int = 0
    version: str | None = None  # of the task, if the experiment pins one
    key: int = field(default_factory=lambda: next(_keys))  # under which workers keep its task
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
    workers: set[bytes] = field(default_factory=set)  # that have had its work
    stuck: dict[int, tuple[JobKind, str, str]] = field(default_factory=dict)  # host and place

    canary: Table | None = None  # a row that is known to succeed
    patient: bool = False  # the task is known to work, so it waits for a worker that can run it
    strikes: Counter[bytes] = field(default_factory=Counter)  # in a row, on sound genomes
    set_aside: dict[bytes, str] = field(default_factory=dict)
    set_aside_at: float = 0.0
    refused: bool = False  # the last worker to fail found the task's options wrong
    flaky: bool = False  # a row has raised an error, and then succeeded on a worker that was sound
    has_blamed: bool = False  # a row for an error

    def __post_init__(self) -> None:
        self.need = Requirement(self.task.offer, self.task.device, self.version)
        self.time_limit = TimeLimit(self.task.timeout)

    def follow(self, plan: Plan) -> None:
        """Called by the run, so that a plan that can't be laid out fails that run alone."""
        self.plan_json = plan.model_dump_json(exclude={"settings": {"start_from"}})
        self.result_bytes = plan.result_bytes
        self.plan = plan

    def add(self, work: Work, *, first: bool = False) -> None:
        (self.queue.appendleft if first else self.queue.append)(work)
        self.queued_rows += len(work.rows)

    def retry(self, work: Work) -> None:
        """Queue a batch again or, for a canary, the row that it was to check."""
        work = work.canary_for or work
        if self.open:
            # Without a canary, untried rows come first, as one of them may become it.
            waits = bool(work.failures) and not self.canary
            again = Work(work.kind, work.rows, failures=work.failures, audit=work.audit)
            self.add(again, first=not waits)

    def take(self, work: Work, size: int) -> Work:
        """The next rows of that queued work, as a batch."""
        rows = work.rows.slice(work.sent, work.sent + size)
        work.sent += size
        self.queued_rows -= size
        if not work.left:
            self.queue.remove(work)
        return Work(work.kind, rows, failures=[*work.failures], audit=work.audit)

    def close(self) -> None:
        self.open, self.queued_rows = False, 0
        self.queue.clear()

    def rows_in_a_message(self, work: Work) -> int:
        """The most that fit, by the size of the genomes or of their results."""
        size = max(work.rows.nbytes, len(work.rows) * self.result_bytes)
        return max(1, limits.BATCH_BYTES * len(work.rows) // size)

    def job(self, lease: int, batch: Work) -> Job:
        plan = self.task.model_dump_json() if batch.kind == "describe" else self.plan_json
        fields: dict[str, object] = {
            "lease": lease,
            "kind": batch.kind,
            "plan": plan,
            "rows": batch.rows,
        }
        fields |= {"run": self.key, "seed": self.seed, "timeout": self.time_limit.seconds}
        rare = {
            "version": self.version,
            "canary": batch.canary_for is not None,
            "gpu": self.task.prefers_gpu,
            "audit": batch.audit,
        }
        return Job.model_validate(fields | {name: value for name, value in rare.items() if value})

    def pace(self, worker: bytes, kind: JobKind) -> Pace:
        return self.paces.get((worker, kind)) or self.paces.setdefault((worker, kind), Pace())

    def forget(self, worker: bytes) -> None:
        self.strikes.pop(worker, None)
        self.set_aside.pop(worker, None)
        self.paces = {key: pace for key, pace in self.paces.items() if key[0] != worker}
