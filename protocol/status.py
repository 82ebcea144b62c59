"""What a coordinator reports, as the JSON of its HTTP API."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # pydantic can't describe typing's own on Python 3.11

from cladon.protocol.champion import NetworkDocument
from cladon.protocol.software import software

API_VERSION = "1"
API_HEADER = "Cladon-Protocol"

Phase: TypeAlias = Literal["queued", "running", "paused", "finished", "failed", "cancelled"]
UNFINISHED: tuple[Phase, ...] = ("running", "queued", "paused")

# The columns of a run's history. Those from `champion_q` on are sampled, and null in between.
HISTORY = (
    "generation",
    "evaluations",
    "seconds",
    "best_fitness",
    "median_fitness",
    "champion_q",
    "mean_q",
    "champion_distance",
    "mean_distance",
    "modular_diversity",
    "behavioral_diversity",
)
HistoryColumns: TypeAlias = dict[str, list[float | None]]


# What a run can wait for. These are all that /healthz tells, as it asks for no token.
WaitCause: TypeAlias = Literal["worker", "slow task", "store", "turn"]


class Wait(TypedDict):
    cause: WaitCause
    subject: str  # what the run waits for, in a few words
    message: str  # the whole reason, and what to do about it


class RunStatus(TypedDict):
    id: str
    treatment: str
    replicate: int
    seed: int
    task: str
    status: Phase
    waiting_for: str | None  # the subject of `waiting`
    progress: float  # the share of the budget that is spent
    generations: int
    evaluations: int
    failed_evaluations: int
    seconds: float
    best_fitness: float | None
    best_generation: int | None  # when that fitness was first reached
    statistics: dict[str, float]  # the latest value of each column of the history
    digest: str | None
    reproducible: bool
    not_reproducible_because: list[str]
    platforms: list[str]
    metrics: dict[str, float]
    error: str | None  # why the run failed, or else why its first failed evaluation did
    waiting: NotRequired[Wait | None]
    notes: NotRequired[list[str]]  # what Cladon noticed or put right, in sentences
    pending: NotRequired[Literal["audit", "rescore"] | None]  # what `resume` asked it to do first
    assured_fitness: NotRequired[float | None]  # in a noisy run, what stop.fitness is held against
    bad_input: NotRequired[bool]  # the error is a mistake that only its task's shape showed
    software: NotRequired[str]  # the releases on the coordinator that it was submitted to
    champion: NotRequired[NetworkDocument | None]


class StudySummary(TypedDict):
    id: str
    name: str
    created: str
    status: Phase
    counts: dict[Phase, int]
    waiting: NotRequired[list[str]]  # why its runs wait, in sentences


class StudyStatus(StudySummary):
    runs: list[RunStatus]


class WorkerStatus(TypedDict):
    id: str
    name: str
    device: str
    platform: str
    tasks: list[str]
    versions: dict[str, str]  # of the users' tasks among those
    processes: int
    busy: int
    evaluations: int
    rate: float  # evaluations a second, lately
    load: float  # the share of its processes' time that was leased, lately
    oldest_seconds: float | None  # the age of its oldest open lease
    set_aside: dict[str, str]  # why, for each run that no longer uses this worker


def with_reason(run: RunStatus, reason: str, *, holds: bool = True) -> RunStatus:
    """The run with that reason not to be reproducible, or without it."""
    reasons = sorted({*run["not_reproducible_because"], reason} - (set() if holds else {reason}))
    return run | {"not_reproducible_because": reasons, "reproducible": not reasons}


def with_note(run: RunStatus, note: str) -> RunStatus:
    return run | {"notes": list(dict.fromkeys([*run.get("notes", []), note]))}


def with_wait(run: RunStatus, wait: Wait | None) -> RunStatus:
    return run | {"waiting": wait, "waiting_for": wait["subject"] if wait else None}


def waits_of(runs: Iterable[RunStatus]) -> list[Wait]:
    """The distinct reasons for which a study's runs wait.

    It is normal for some to wait their turn, so that counts only if all the unfinished ones do.
    """
    waits = [run.get("waiting") for run in runs if run["status"] in UNFINISHED]
    distinct = {wait["message"]: wait for wait in waits if wait}
    return [wait for wait in distinct.values() if wait["cause"] != "turn" or all(waits)]


def queued_run(id: str, treatment: str, replicate: int, seed: int, task: str) -> RunStatus:
    return RunStatus(
        id=id,
        treatment=treatment,
        replicate=replicate,
        seed=seed,
        task=task,
        status="queued",
        waiting_for=None,
        progress=0.0,
        generations=0,
        evaluations=0,
        failed_evaluations=0,
        seconds=0.0,
        best_fitness=None,
        best_generation=None,
        statistics={},
        digest=None,
        reproducible=True,
        not_reproducible_because=[],
        platforms=[],
        metrics={},
        error=None,
        software=software(),
    )


def merit(run: RunStatus) -> tuple[float, int]:
    """Orders runs that have a champion: by its fitness, and then by how soon it was found."""
    return run["best_fitness"] or 0, -(run["best_generation"] or 0)


def summarize(id: str, name: str, created: str, counts: dict[Phase, int]) -> StudySummary:
    """A study is as unfinished as its least finished run, and then as bad as its worst."""
    order: tuple[Phase, ...] = (*UNFINISHED, "failed", "cancelled", "finished")
    phase = next(phase for phase in order if phase in counts)
    return StudySummary(id=id, name=name, created=created, status=phase, counts=counts)


def study_status(id: str, name: str, created: str, runs: Iterable[RunStatus]) -> StudyStatus:
    runs = list(runs)
    counts = dict(Counter(run["status"] for run in runs))
    return StudyStatus(**summarize(id, name, created, counts), runs=runs)
