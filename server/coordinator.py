"""The studies: taking them in, starting their runs when workers have room, and ending them."""

import asyncio
import secrets
from datetime import UTC, datetime

import structlog

from cladon.protocol import limits
from cladon.protocol.errors import InputError, closest
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import replicate_seed
from cladon.protocol.status import (
    UNFINISHED,
    RunStatus,
    StudyStatus,
    StudySummary,
    queued_run,
    study_status,
    summarize,
)
from cladon.protocol.tasks import TaskSettings, UserTask
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.run import Run
from cladon.server.store import Store
from cladon.server.storekeeper import Storekeeper
from cladon.server.study import Study

log = structlog.get_logger()


class Coordinator:
    def __init__(self, store: Storekeeper, dispatcher: Dispatcher) -> None:
        self.store, self.dispatcher = store, dispatcher
        self.live: dict[str, Study] = {}  # the unfinished studies; the others are only in the store
        self.stopping = False
        dispatcher.on_roster_change = self._start_runs

    async def resume(self) -> None:
        for summary in await self.store.call(Store.studies):
            if summary["status"] in UNFINISHED:
                id = summary["id"]
                stored = await self.store.call(Store.study, id)
                self.live[id] = Study(stored, await self.store.call(Store.experiment, id))
                log.info("study resumed", study=id, name=summary["name"])
        self._start_runs()

    async def stop(self) -> None:
        """Save every active run, to go on at the next start."""
        self.stopping = True
        active = [pair for study in self.live.values() for pair in study.active.values()]
        for run, _ in active:
            run.halt("queued")
        await asyncio.gather(*(task for _, task in active))

    async def submit(self, experiment: Experiment) -> StudyStatus:
        stored = await asyncio.to_thread(_new_study, experiment)
        self._check_room(stored)
        study = await asyncio.to_thread(Study, stored, experiment)
        self._check_task_names(study)
        await self.store.call(Store.add_study, stored, experiment)
        self.live[study.id] = study
        log.info("study submitted", study=study.id, name=study.name, runs=len(study.runs))
        self._start_runs()
        return study.status()

    def _check_room(self, study: StudyStatus) -> None:
        unfinished = sum(other.unfinished for other in self.live.values())
        if unfinished + len(study["runs"]) > limits.UNFINISHED_RUNS:
            raise InputError(
                f"The coordinator has {unfinished:,} unfinished runs, and the limit is"
                f" {limits.UNFINISHED_RUNS:,}. Wait for some to end, or cancel a study."
            )

    def _check_task_names(self, study: Study) -> None:
        """A run waits for a worker with its task, unless the name is plainly a slip."""
        for task in study.tasks.values():
            meant = closest(task.name, TaskSettings.choices, cutoff=0.8)
            if isinstance(task, UserTask) and meant and not self._processes(task):
                raise InputError(
                    f'task.name is "{task.name}", which no worker offers. Did you mean "{meant}"?'
                    " If it is a task of your own, start a worker with it first."
                )

    async def cancel(self, key: str) -> StudyStatus:
        id = await self.find(key)
        if study := self.live.get(id):
            queued: list[RunStatus] = [
                run | {"status": "cancelled", "waiting_for": None} for run in study.take_queued()
            ]
            active = list(study.active.values())
            for run, _ in active:
                run.halt("cancelled")
            await self.store.call(Store.save, queued)
            for status in queued:
                study.publish(status)
            await asyncio.gather(*(task for _, task in active))
            self._retire_if_ended(study)
            log.info("study cancelled", study=id)
        return await self.status(id)

    async def find(self, key: str) -> str:
        return key if key in self.live else await self.store.call(Store.find, key)

    async def status(self, id: str) -> StudyStatus:
        study = self.live.get(id)
        return study.status() if study else await self.store.call(Store.study, id)

    async def studies(self) -> list[StudySummary]:
        summaries = await self.store.call(Store.studies)
        for index, stored in enumerate(summaries):
            if study := self.live.get(stored["id"]):
                counts = study.status()["counts"]
                summaries[index] = summarize(study.id, study.name, study.created, counts)
        return summaries

    def _processes(self, task: TaskSettings) -> int:
        return self.dispatcher.scheduler.roster.offering(task)[1]

    def _start_runs(self) -> None:
        """Every study gets its first run before any gets another."""
        studies = sorted(self.live.values(), key=lambda study: len(study.active))
        active = sum(len(study.active) for study in studies)
        for study in studies:
            study.note_missing_workers(self._processes)
        while studies and not self.stopping:
            started = []
            for study in studies:
                # Half the places are kept for first runs, so that a new study needn't wait.
                room = limits.ACTIVE_RUNS // (2 if study.active else 1)
                if active < room and (status := study.next_run(self._processes)):
                    run = Run(
                        study.id,
                        study.experiment,
                        status,
                        self.dispatcher,
                        self.store,
                        study.publish,
                    )
                    task = asyncio.create_task(self._see_through(study, status["id"], run))
                    study.active[status["id"]] = run, task
                    started.append(study)
                    active += 1
            studies = started

    async def _see_through(self, study: Study, id: str, run: Run) -> None:
        try:
            await run.work()
        except Exception as error:
            log.exception("run not saved", run=id)
            why = f"The run couldn't be saved: {error}. A restart resumes it from its checkpoint."
            study.publish(study.runs[id] | {"status": "failed", "error": why})
        del study.active[id]
        self._retire_if_ended(study)
        self._start_runs()

    def _retire_if_ended(self, study: Study) -> None:
        if not study.unfinished and study.status()["status"] not in UNFINISHED:
            self.live.pop(study.id, None)
            study.ended.set()


def _new_study(experiment: Experiment) -> StudyStatus:
    id = secrets.token_hex(4)
    tasks = {name: experiment.task_of(name) for name in experiment.treatment_names}
    runs: list[RunStatus] = []
    for replicate in range(experiment.replicates):
        seed = replicate_seed(experiment.seed, replicate)
        for treatment, task in tasks.items():
            runs.append(queued_run(f"{id}-{len(runs)}", treatment, replicate, seed, task.offer))
    created = datetime.now(UTC).isoformat(timespec="seconds")
    return study_status(id, experiment.name or next(iter(tasks.values())).name, created, runs)
