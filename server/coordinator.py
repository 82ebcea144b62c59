"""The unfinished studies: starting their runs when workers have room, and stopping them."""

import asyncio
from collections.abc import Callable

import structlog

from cladon.protocol import limits
from cladon.protocol.plan import Plan
from cladon.protocol.status import UNFINISHED, Phase, RunStatus, StudyStatus, StudySummary, Wait
from cladon.protocol.tasks import Requirement
from cladon.server import waiting
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.run import Run
from cladon.server.store import Store
from cladon.server.storekeeper import Storekeeper
from cladon.server.study import Active, Study

log = structlog.get_logger()


class Coordinator:
    def __init__(self, store: Storekeeper, dispatcher: Dispatcher) -> None:
        self.store, self.dispatcher = store, dispatcher
        self.live: dict[str, Study] = {}
        self.stopping = False
        self.unsaved: list[str] = []  # a sentence for each run that stopped without saving
        self._ended: dict[str, StudySummary] = {}  # their runs are only in the store
        self._active: list[Run] = []  # of all the studies, the longest-running first
        self._due = False
        dispatcher.on_roster_change = self._start_runs_soon
        dispatcher.on_beat = self._fill_idle_workers

    async def resume(self) -> None:
        for summary in await self.store.call(Store.studies):
            if summary["status"] in UNFINISHED:
                self.live[summary["id"]] = await self.load(summary["id"])
                log.info("study resumed", study=summary["id"], name=summary["name"])
            else:
                self._ended[summary["id"]] = summary
        self._start_runs()

    async def stop(self) -> None:
        """Save every active run, to go on at the next start. `unsaved` tells of any that failed."""
        self.stopping = True
        await asyncio.gather(*(self.halt(study, "queued") for study in self.live.values()))

    async def halt(self, study: Study, phase: Phase) -> None:
        """Have the study's active runs save and stop in that phase."""
        for active in study.active.values():
            active.run.halt(phase)
        await asyncio.gather(*(active.task for active in study.active.values()))
        study.call_off_audits()

    async def load(self, id: str) -> Study:
        if study := self.live.get(id):
            return study
        stored = await self.store.call(Store.study, id)
        return await asyncio.to_thread(Study, stored, await self.store.call(Store.experiment, id))

    def settle(self, study: Study) -> None:
        """Keep a new or changed study among the live ones, or retire it if it has ended."""
        if study.unfinished or study.active:
            self._ended.pop(study.id, None)
            self.live[study.id] = study
        elif not study.held:
            self.forget(study)
            self._ended[study.id] = study.summary()
        self._start_runs()

    def forget(self, study: Study) -> None:
        self.live.pop(study.id, None)
        self._ended.pop(study.id, None)
        study.ended.set()

    def make_room(self, study: Study) -> None:
        """A new study starts at once, even if the longest-running run must queue again for it."""
        if not (study.active or self.stopping) and (status := study.next_run(self.processes)):
            if oldest := next((run for run in self._active if not run.halted), None):
                oldest.halt("queued")
            self._start(study, status)

    def knows(self, id: str) -> bool:
        return id in self.live or id in self._ended

    async def find(self, key: str) -> str:
        return key if self.knows(key) else await self.store.call(Store.find, key)

    async def status(self, id: str) -> StudyStatus:
        study = self.live.get(id)
        return study.status() if study else await self.store.call(Store.study, id)

    async def plan(self, run: str) -> Plan | None:
        """An active run has one before it has stored any."""
        study = self.live.get(run.rpartition("-")[0])
        active = study.active.get(run) if study else None
        return (active and active.run.plan) or await self.store.call(Store.plan, run)

    def studies(self) -> list[StudySummary]:
        summaries = [*self._ended.values(), *(study.summary() for study in self.live.values())]
        return sorted(summaries, key=lambda summary: summary["created"])

    def processes(self, need: Requirement) -> int:
        return self.dispatcher.scheduler.roster.offering(need)[1]

    def _lack(self, need: Requirement) -> Wait | None:
        roster = self.dispatcher.scheduler.roster
        return None if self.processes(need) else waiting.for_worker(roster, need)

    def _fill_idle_workers(self) -> None:
        """One more run a beat, so that its effect shows before the next."""
        for study in self._in_turn():
            if study.active and self._start_next(study, self._are_idle):
                return

    def _are_idle(self, need: Requirement) -> bool:
        workers, processes = self.dispatcher.scheduler.roster.offering(need)
        return sum(len(worker.leases) for worker in workers.values()) < 0.8 * processes

    def _start_runs_soon(self) -> None:
        """Once for a whole crowd of workers that come or go together."""
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self._start_runs)

    def _start_runs(self) -> None:
        """Every study gets its first run before any gets another."""
        self._due = False
        studies = self._in_turn()
        while studies:
            studies = [study for study in studies if self._start_next(study)]
        for study in self.live.values():
            study.note_waits(self._lack)

    def _in_turn(self) -> list[Study]:
        return sorted(self.live.values(), key=lambda study: len(study.active))

    def _start_next(self, study: Study, idle: Callable[[Requirement], bool] | None = None) -> bool:
        """Start its next run, if there is a place. Half the places are kept for first runs."""
        places = limits.ACTIVE_RUNS // (2 if study.active else 1)
        status = None
        if len(self._active) < places and not self.stopping:
            status = study.next_run(self.processes, idle)
        if status:
            self._start(study, status)
        return status is not None

    def _start(self, study: Study, status: RunStatus) -> None:
        proven = status["treatment"] in study.proven
        run = Run(
            study.id,
            study.experiment,
            status,
            self.dispatcher,
            self.store,
            study.publish,
            proven=proven,
        )
        task = asyncio.create_task(self._see_through(study, status["id"], run))
        study.active[status["id"]] = Active(run, task)
        self._active.append(run)

    async def _see_through(self, study: Study, id: str, run: Run) -> None:
        try:
            await run.work()
        except Exception as error:
            log.error("run not saved", run=id, why=repr(error))
            stored, reached = run.stored, study.runs[id]["generations"]
            kept = f"generation {stored['generations']:,}" if stored["evaluations"] else "nothing"
            why = (
                f"Run {id} had reached generation {reached:,} but couldn't be saved, so {kept} is"
                f" stored of it, and it resumes from there. {error}"
            )
            if self.stopping:
                self.unsaved.append(why)
            study.publish(stored | {"status": "paused", "error": why})
        del study.active[id]
        self._active.remove(run)
        if study.runs[id]["status"] == "queued":
            study.line_up()
        self.settle(study)
