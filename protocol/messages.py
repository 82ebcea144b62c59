"""What a coordinator and its workers say to each other: one frame, [version, kind, fields]."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from cladon.protocol import limits
from cladon.protocol.codec import MalformedError, pack, unpack
from cladon.protocol.table import Table

VERSION = 2

JobKind: TypeAlias = Literal["describe", "evaluate", "measure", "finalize"]
Cause: TypeAlias = Literal["error", "crash", "timeout", "memory", "setup", "input", "mismatch"]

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


class Echo(Message):
    """The answer to a heartbeat, with those of its leases that nobody waits for any more."""

    stale: Leases
    silence: Annotated[float, Field(gt=0)] = limits.SILENCE_SECONDS  # until a peer counts as lost


def heartbeat_seconds(silence: float) -> float:
    return min(limits.HEARTBEAT_SECONDS, silence / 5)


class Job(Message):
    """Work under a lease. `rows` has the columns `id`, `seed` and the genome's own."""

    lease: int
    kind: JobKind
    plan: str  # JSON: the run's plan or, to describe a task, its [task] table
    rows: InstanceOf[Table]
    timeout: Annotated[float, Field(gt=0)] | None = None


class Done(Message):
    lease: int
    seconds: Annotated[float, Field(ge=0, le=1e9)]
    rows: InstanceOf[Table] = Field(default_factory=lambda: Table({}))  # evaluate and measure
    error: ErrorText | None = None  # why the first of the failed rows failed
    description: str | None = None  # describe, as JSON
    metrics: dict[Label, float] = Field(default_factory=dict)  # finalize
    arrays: dict[Label, InstanceOf[np.ndarray]] = Field(default_factory=dict)  # finalize


class Failed(Message):
    lease: int
    cause: Cause
    error: ErrorText


class Goodbye(Message):
    """The worker is leaving, and hands back its leases."""


KINDS = {kind.__name__.lower(): kind for kind in Message.__subclasses__()}


class VersionError(MalformedError):
    """The peer speaks another version of the protocol."""


def encode(message: Message) -> bytes:
    return pack([VERSION, type(message).__name__.lower(), message.__dict__])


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
