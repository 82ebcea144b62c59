"""What a coordinator and its workers say to each other: one frame, [version, kind, fields]."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from cladon.protocol import limits
from cladon.protocol.audit import AuditRequest, Verdict
from cladon.protocol.codec import MalformedError, pack, unpack
from cladon.protocol.table import Table

VERSION = 3

JobKind: TypeAlias = Literal["describe", "evaluate", "measure", "audit", "finalize"]
Cause: TypeAlias = Literal[
    "error", "crash", "timeout", "memory", "device", "setup", "input", "mismatch"
]

Label = Annotated[str, Field(max_length=300)]
Leases = Annotated[list[int], Field(max_length=limits.QUEUED_MESSAGES)]
ErrorText = Annotated[str, Field(max_length=limits.ERROR_LENGTH)]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)


class Heartbeat(Message):
    """A worker's whole state, sent every second. The first one joins it to the coordinator."""

    name: Label
    device: Label
    platform: Label
    tasks: Annotated[list[Label], Field(max_length=1000)]
    processes: Annotated[int, Field(ge=0, le=limits.PROCESSES)]
    leases: Leases
    versions: Annotated[dict[Label, Label], Field(max_length=1000)] = {}  # of users' tasks
    # For each overdue lease that a process works on, by its number: the line that it has reached.
    stuck: Annotated[dict[Label, Label], Field(max_length=limits.QUEUED_MESSAGES)] = {}


class Echo(Message):
    """The answer to a heartbeat. It also comes when a run ends."""

    stale: Leases  # those that nobody waits for any more
    overdue: Leases = []  # those that have taken far longer than usual
    runs: Leases = []  # the keys of the active runs: a task set up for any other can go
    silence: Annotated[float, Field(gt=0)] = limits.SILENCE_SECONDS  # until a peer counts as lost


def heartbeat_seconds(silence: float) -> float:
    return min(limits.HEARTBEAT_SECONDS, silence / 5)


class Job(Message):
    """Work under a lease. `rows` has the columns `id`, `seed` and the genome's own."""

    lease: int
    kind: JobKind
    plan: str  # JSON: the run's plan or, to describe a task, its [task] table
    rows: InstanceOf[Table]
    run: int = 0  # a key for the run since it last started, under which its task is kept set up
    seed: int = 0  # the run's
    version: str | None = None  # of the task, if the experiment pins one
    timeout: Annotated[float, Field(gt=0)] | None = None  # for one evaluation
    canary: bool = False  # the row has succeeded before, so a failure is the process's fault
    gpu: bool = False  # whether it needs one of the few processes that may use the GPU
    audit: AuditRequest | None = None


class Done(Message):
    lease: int
    seconds: Annotated[float, Field(ge=0, le=1e9)]
    rows: InstanceOf[Table] = Field(default_factory=lambda: Table({}))  # evaluate and measure
    error: ErrorText | None = None  # why the first of the failed rows failed
    # These two come with the first reply after the task was set up.
    platform: Label | None = None  # the heartbeat's, with any libraries that the task has loaded
    setup_seconds: Annotated[float, Field(ge=0, le=1e9)] = 0
    description: str | None = None  # describe, as JSON
    verdict: Verdict | None = None  # audit
    metrics: dict[Label, float] = Field(default_factory=dict)  # finalize
    arrays: dict[Label, InstanceOf[np.ndarray]] = Field(default_factory=dict)  # finalize


class Failed(Message):
    lease: int
    cause: Cause
    error: ErrorText
    row: Annotated[int, Field(ge=0)] | None = None  # the one that timed out, if that is known


class Goodbye(Message):
    """The worker is leaving, and hands back its leases."""


KINDS = {kind.__name__.lower(): kind for kind in Message.__subclasses__()}


class VersionError(MalformedError):
    """The peer speaks another version of the protocol."""


def encode(message: Message) -> bytes:
    """Fields that were never set are left out, and get their defaults at the other end."""
    fields = {name: message.__dict__[name] for name in message.__pydantic_fields_set__}
    return pack([VERSION, type(message).__name__.lower(), fields])


def decode(frame: bytes) -> Message:
    match unpack(frame):
        case [int(version), *_] if version != VERSION:
            raise VersionError(
                f"the peer speaks protocol version {version}, and this program speaks {VERSION}."
                " Install the same release of Cladon on both."
            )
        case [int(), str(kind), dict(fields)] if kind in KINDS:
            try:
                return KINDS[kind].model_validate(fields)
            except ValidationError as error:
                first = error.errors()[0]
                raise MalformedError(f"{kind} {first['loc']}: {first['msg']}"[:300]) from None
    raise MalformedError("expected [version, kind, fields] with a known kind")
