"""The actor that takes one run from its checkpoint to its end."""

import asyncio
import time
from collections.abc import Callable

import numpy as np
import structlog
from pydantic import ValidationError

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.status import Phase, RunStatus, with_reason
from cladon.protocol.table import Table
from cladon.server.database import UnwritableError
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.dispatch.order import Answered, Blamed, Order
from cladon.server.evolution.course import would_differ
from cladon.server.mailbox import Mailbox
from cladon.server.progress import Jobs, Progress, RunFailedError
from cladon.server.store import Checkpoint, Store
from cladon.server.storekeeper import Storekeeper

log = structlog.get_logger()

_RETRY_SECONDS = 1


class Run:
    def __init__(
        self,
        study: str,
        experiment: Experiment,
        status: RunStatus,
        dispatcher: Dispatcher,
        store: Storekeeper,
        publish: Callable[[RunStatus], None],
        *,
        proven: bool,
    ) -> None:
        """`proven` says that the treatment's task has given results before."""
        self._experiment, self.stored = experiment, status
        self._dispatcher, self._store, self._publish = dispatcher, store, publish
        self._mailbox = Mailbox()
        task = experiment.task_of(status["treatment"])
        self._order = Order(status["id"], study, task, self._mailbox.put, patient=proven)
        self._log = log.bind(run=status["id"], treatment=status["treatment"])
        self._progress: Progress | None = None
        self._seconds, self._ticked = status["seconds"], 0.0
        self._halted_as: Phase | None = None

    @property
    def halted(self) -> bool:
        return self._halted_as is not None

    def halt(self, phase: Phase) -> None:
        """Have `work` save and return, leaving the run in that phase unless it ends first."""
        if self._halted_as in (None, "queued"):
            self._halted_as = phase
        self._mailbox.wake()

    async def work(self) -> None:
        self._log.info("run started", generation=self.stored["generations"])
        self._publish(self.stored | {"status": "running", "waiting_for": None})
        self._dispatcher.scheduler.open(self._order)
        phase: Phase = "failed"
        error, bad_input = None, False
        try:
            phase = await self._evolve()
        except (RunFailedError, InputError) as failure:
            error, bad_input = str(failure), isinstance(failure, InputError)
        except UnwritableError:
            raise
        except Exception as failure:
            self._log.exception("run broke")
            self._progress = None  # it may be half changed, so the last checkpoint stays
            error = f"The coordinator failed in this run: {failure!r}. Its log has the details."
        finally:
            self._dispatcher.scheduler.close(self._order)
        await self._save(phase, error, bad_input=bad_input)
        self._log.info(
            "run stopped" if phase == "queued" else f"run {phase}",
            generation=self.stored["generations"],
            best_fitness=self.stored["best_fitness"],
            **({"error": error} if error else {}),
        )

    async def _evolve(self) -> Phase:
        id = self.stored["id"]
        plan = await self._store.call(Store.plan, id) or await self._make_plan()
        if plan is None:
            return self._halted_as or "queued"
        stop = self._experiment.settings(self.stored["treatment"], plan.task).stop
        saved, status = await self._store.call(Store.state, id), self.stored
        if status["evaluations"] and status["best_fitness"] is None:
            saved = None  # its whole first population failed, so another try starts afresh
        elif would_differ(plan, stop, status):
            status = with_reason(status, "an earlier stop changed its course")
        settings = plan.settings.model_copy(update={"stop": stop})  # all that may have changed
        plan = Plan(settings=settings, task=plan.task, seed=plan.seed)
        self._order.follow(plan)
        self._progress = progress = await asyncio.to_thread(Progress, plan, saved, status)

        self._order.control = progress.champion
        mail: list[Answered | Blamed] = []
        saved_at = self._ticked = time.monotonic()
        unsaved, known = False, None
        while True:
            processes = self._dispatcher.scheduler.roster.suitable(self._order)[1]
            now = time.monotonic()
            self._seconds += now - self._ticked if processes else 0  # waiting isn't active time
            self._ticked = now
            jobs: Jobs = []
            if mail or processes != known or plan.settings.stop.seconds:
                jobs = await asyncio.to_thread(
                    progress.advance, mail, processes or 1, self._seconds
                )
            known = processes
            if progress.done:
                return "finished"
            if self._halted_as:
                return self._halted_as
            for kind, rows in jobs:
                self._dispatcher.submit(self._order, kind, rows)
                if kind == "evaluate" and plan.settings.algorithm.steps_in_flight == 1:
                    self._mailbox.hold_for(len(rows))
            waiting_for = None if processes else self._order.wanted
            self._publish(self._current("running") | {"waiting_for": waiting_for})
            unsaved = unsaved or bool(mail)
            if unsaved and now - saved_at >= limits.CHECKPOINT_SECONDS:
                await self._save("running")
                # From the end, or a run whose saving takes seconds would do little else.
                saved_at, unsaved = time.monotonic(), False
            mail = await self._mailbox.collect()

    async def _make_plan(self) -> Plan | None:
        task = self._order.task.describe() or await self._ask_for_description()
        if task is None:
            return None
        settings = self._experiment.settings(self.stored["treatment"], task)
        settings.check_bulk(task)
        return Plan(settings=settings, task=task, seed=self.stored["seed"])

    async def _ask_for_description(self) -> Description | None:
        self._dispatcher.submit(self._order, "describe", Table({"id": np.zeros(1, np.int64)}))
        while not self._halted_as:
            for delivery in await self._mailbox.collect():
                if isinstance(delivery, Blamed):
                    raise RunFailedError(f"The task can't describe itself:\n{delivery.error}")
                try:
                    return Description.model_validate_json(delivery.done.description or "")
                except ValidationError as error:
                    raise RunFailedError(f"The task's description is invalid: {error}") from None
        return None

    def _current(self, phase: Phase) -> RunStatus:
        status = self.stored
        if self._progress:
            status = self._progress.status(self._seconds, self._order.platforms)
        return status | {"status": phase, "waiting_for": None}

    async def _save(
        self, phase: Phase, error: str | None = None, *, bad_input: bool = False
    ) -> None:
        status, checkpoint = self._current(phase), None
        status["error"] = error or status["error"]
        status.pop("bad_input", None)
        if bad_input:
            status["bad_input"] = True
        if self._progress:
            checkpoint, status["digest"] = await asyncio.to_thread(self._progress.checkpoint)
        await self._write(status, checkpoint)
        if self._progress:
            self._progress.saved()
        self.stored = status
        self._publish(status)

    async def _write(self, status: RunStatus, checkpoint: Checkpoint | None) -> None:
        """On a full disk the run pauses here, with all its work, until there is room."""
        paused = False
        while True:
            try:
                return await self._store.call(Store.save, [status], checkpoint)
            except UnwritableError as error:
                if self._halted_as:
                    raise
                if not paused:
                    paused = True
                    self._log.error("run paused", why=str(error))
                    why = f"{error} The run then goes on by itself."
                    self._publish(status | {"status": "paused", "error": why})
                await asyncio.sleep(_RETRY_SECONDS)
                self._ticked = time.monotonic()
