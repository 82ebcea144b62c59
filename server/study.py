"""An unfinished study in the coordinator's memory: its runs' status, and which start next."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cladon.protocol.experiment import Experiment
from cladon.protocol.status import (
    UNFINISHED,
    Phase,
    RunStatus,
    StudyStatus,
    StudySummary,
    Wait,
    summarize,
    waits_of,
    with_wait,
)
from cladon.protocol.tasks import Requirement
from cladon.server.run import Run
from cladon.server.waiting import FOR_ITS_TURN


class Active(NamedTuple):
    run: Run
    task: asyncio.Task[None]


class Study:
    def __init__(self, stored: StudyStatus, experiment: Experiment) -> None:
        self.id, self.name, self.created = stored["id"], stored["name"], stored["created"]
        self.follow(experiment)
        self.runs = {run["id"]: run for run in stored["runs"]}  # replaced, never changed in place
        self.active: dict[str, Active] = {}
        self.held = False  # while a command works on it, none of its runs start
        self.ended = asyncio.Event()
        self.proven = {r["treatment"] for r in stored["runs"] if r["best_fitness"] is not None}
        self._counts = Counter(run["status"] for run in stored["runs"])
        self._position = {id: position for position, id in enumerate(self.runs)}
        self._queued: dict[str, deque[str]] = {}
        self._populations = {
            name: experiment.settings(name, task.outline()).algorithm.population
            for name, task in self.tasks.items()
        }
        for run in self.in_phase("running"):
            self.publish(run | {"status": "queued"})
        self.line_up()

    def follow(self, experiment: Experiment) -> None:
        self.experiment, self.name = experiment, experiment.name or self.name
        self.tasks = {name: experiment.task_of(name) for name in experiment.treatment_names}
        self.needs = {name: experiment.requirement(name) for name in experiment.treatment_names}

    def publish(self, run: RunStatus) -> None:
        self._counts[self.runs[run["id"]]["status"]] -= 1
        self._counts[run["status"]] += 1
        self.runs[run["id"]] = run
        if run["best_fitness"] is not None:
            self.proven.add(run["treatment"])

    def in_phase(self, *phases: Phase) -> list[RunStatus]:
        return [run for run in self.runs.values() if run["status"] in phases]

    def line_up(self, changed: Iterable[RunStatus] = ()) -> None:
        """Queue every run that waits its turn, after those changes."""
        for run in changed:
            self.publish(run)
        self._queued = {name: deque() for name in self.tasks}
        for run in self.in_phase("queued"):
            if run["id"] not in self.active:
                self._queued[run["treatment"]].append(run["id"])

    def call_off_audits(self) -> None:
        """Finished runs that were queued only to be audited are finished again."""
        queued = [run for run in self.in_phase("queued") if run.get("pending") == "audit"]
        self.line_up(with_wait(r | {"status": "finished", "pending": None}, None) for r in queued)

    def summary(self) -> StudySummary:
        summary = summarize(self.id, self.name, self.created, dict(+self._counts))
        return summary | {"waiting": [wait["message"] for wait in self.waits()]}

    def waits(self) -> list[Wait]:
        """The runs of a treatment's queue all wait for the same, so its first stands for them."""
        firsts = (queue[0] for queue in self._queued.values() if queue)
        return waits_of([self.runs[id] for id in (*self.active, *firsts)])

    def status(self) -> StudyStatus:
        return StudyStatus(**self.summary(), runs=list(self.runs.values()))

    @property
    def unfinished(self) -> int:
        return sum(self._counts[phase] for phase in UNFINISHED)

    def next_run(
        self,
        processes: Callable[[Requirement], int],
        idle: Callable[[Requirement], bool] | None = None,
    ) -> RunStatus | None:
        """Take the next run that has workers, unless those are already full of this study's runs.

        Two runs fill each other's pauses. More are needed when populations are small, or when
        workers stand `idle` behind each generation's slowest evaluations.
        """
        heads = [queue[0] for queue in self._queued.values() if queue and not self.held]
        for id in sorted(heads, key=self._position.__getitem__):
            run = self.runs[id]
            need = self.needs[run["treatment"]]
            rivals = [
                self._populations[treatment]
                for treatment in (self.runs[active]["treatment"] for active in self.active)
                if self.needs[treatment] == need
            ]
            count = processes(need)
            room = len(rivals) < 2 or sum(rivals) < 4 * count
            if count and (room or (idle and len(rivals) < count and idle(need))):
                self._queued[run["treatment"]].popleft()
                self.publish(with_wait(run, None))
                return self.runs[id]
        return None

    def note_waits(self, lack: Callable[[Requirement], Wait | None]) -> None:
        """Tell the queued runs why they wait. `lack` says if no worker meets a requirement."""
        for treatment, queue in self._queued.items():
            wait = (lack(self.needs[treatment]) or FOR_ITS_TURN) if queue else None
            ends = (queue[0], queue[-1]) if queue else ()
            if any(self.runs[id].get("waiting") != wait for id in ends):
                for id in queue:
                    self.publish(with_wait(self.runs[id], wait))
