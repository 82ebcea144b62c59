"""An unfinished study in the coordinator's memory: its runs' status, and which start next."""

import asyncio
from collections import deque
from collections.abc import Callable

from cladon.protocol.experiment import Experiment
from cladon.protocol.status import UNFINISHED, RunStatus, StudyStatus, study_status
from cladon.protocol.tasks import TaskSettings
from cladon.server.run import Run


class Study:
    def __init__(self, stored: StudyStatus, experiment: Experiment) -> None:
        self.id, self.name, self.created = stored["id"], stored["name"], stored["created"]
        self.experiment = experiment
        self.runs = {run["id"]: run for run in stored["runs"]}  # replaced, never changed in place
        self.active: dict[str, tuple[Run, asyncio.Task[None]]] = {}
        self.ended = asyncio.Event()
        self._position = {id: position for position, id in enumerate(self.runs)}
        self.tasks = {name: experiment.task_of(name) for name in experiment.treatment_names}
        self._queued: dict[str, deque[str]] = {name: deque() for name in self.tasks}
        self._populations = {
            name: experiment.settings(name, task.describe()).algorithm.population
            for name, task in self.tasks.items()
        }
        for run in stored["runs"]:
            if run["status"] in UNFINISHED:
                self.publish(run | {"status": "queued"})
                self._queued[run["treatment"]].append(run["id"])

    def publish(self, run: RunStatus) -> None:
        self.runs[run["id"]] = run

    def status(self) -> StudyStatus:
        return study_status(self.id, self.name, self.created, self.runs.values())

    @property
    def unfinished(self) -> int:
        return len(self.active) + sum(map(len, self._queued.values()))

    def next_run(self, processes: Callable[[TaskSettings], int]) -> RunStatus | None:
        """Take the next run that has workers, unless those are already full of this study's runs.

        Two runs fill each other's pauses. More are needed only when populations are small.
        """
        heads = [queue[0] for queue in self._queued.values() if queue]
        for id in sorted(heads, key=self._position.__getitem__):
            run = self.runs[id]
            task = self.tasks[run["treatment"]]
            rivals = [
                self._populations[treatment]
                for treatment in (self.runs[active]["treatment"] for active in self.active)
                if self.tasks[treatment].wanted == task.wanted
            ]
            if processes(task) and (len(rivals) < 2 or sum(rivals) < 4 * processes(task)):
                self._queued[run["treatment"]].popleft()
                return run
        return None

    def note_missing_workers(self, processes: Callable[[TaskSettings], int]) -> None:
        for treatment, queue in self._queued.items():
            task = self.tasks[treatment]
            waiting_for = None if processes(task) else task.wanted
            if queue and self.runs[queue[-1]]["waiting_for"] != waiting_for:
                for id in queue:
                    self.publish(self.runs[id] | {"waiting_for": waiting_for})

    def take_queued(self) -> list[RunStatus]:
        runs = [self.runs[id] for queue in self._queued.values() for id in queue]
        for queue in self._queued.values():
            queue.clear()
        return runs
