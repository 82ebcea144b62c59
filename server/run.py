"""The actor that takes one run from its checkpoint to its end."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import structlog
from pydantic import ValidationError

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.status import Phase, RunStatus, Wait, with_reason, with_wait
from cladon.protocol.table import Table
from cladon.server import replanning, waiting
from cladon.server.database import StoreError
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.dispatch.order import Answered, Blamed, Order, Work
from cladon.server.evolution.course import would_differ
from cladon.server.mailbox import Mailbox
from cladon.server.progress import Progress, RunFailedError, TaskIsNoisyError
from cladon.server.store import Store
from cladon.server.storekeeper import Storekeeper

log = structlog.get_logger()

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_RETRY_SECONDS = 0.5
_FLAKY = "some evaluations failed, and its task's errors come and go"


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
        self._study, self._experiment, self.stored = study, experiment, status
        self._dispatcher, self._store, self._publish = dispatcher, store, publish
        self._proven = proven
        self._mailbox = Mailbox()
        self._order: Order
        self._log = log.bind(run=status["id"], treatment=status["treatment"])
        self._progress: Progress | None = None
        self._seconds, self._ticked, self._served = status["seconds"], 0.0, time.monotonic()
        self._halted_as: Phase | None = None
        # Those whose fitness it has lately reported, for a client that asks which network that was.
        self.champions: deque[tuple[Plan, Table]] = deque(maxlen=limits.RECENT_CHAMPIONS)

    @property
    def halted(self) -> bool:
        return self._halted_as is not None

    @property
    def plan(self) -> Plan | None:
        return self._progress.plan if self._progress else None

    def halt(self, phase: Phase) -> None:
        """Have `work` save and return, leaving the run in that phase unless it ends first."""
        if self._halted_as in (None, "queued"):
            self._halted_as = phase
        self._mailbox.wake()

    async def work(self) -> None:
        self._log.info("run started", generation=self.stored["generations"])
        self._publish(self._current("running"))
        self._open_order()
        phase: Phase = "failed"
        error, bad_input = None, False
        try:
            phase = await self._plan_and_evolve()
        except (RunFailedError, InputError) as failure:
            error, bad_input = str(failure), isinstance(failure, InputError)
        except StoreError:
            raise
        except Exception as failure:
            self._log.exception("run broke")
            self._progress = None  # it may be half changed, so the last checkpoint stays
            error = f"The coordinator failed in this run: {failure!r}. Its log has the details."
        finally:
            self._dispatcher.close_order(self._order)
        await self._save(phase, error, bad_input=bad_input)
        self._log.info(
            "run stopped" if phase == "queued" else f"run {phase}",
            generation=self.stored["generations"],
            best_fitness=self.stored["best_fitness"],
            **({"error": error} if error else {}),
        )

    def _open_order(self) -> None:
        status, experiment = self.stored, self._experiment
        self._mailbox = Mailbox()
        self._order = Order(
            status["id"],
            self._study,
            experiment.task_of(status["treatment"]),
            self._mailbox.put,
            seed=status["seed"],
            version=experiment.requirement(status["treatment"]).version,
            patient=self._proven,
        )
        self._dispatcher.scheduler.open(self._order)

    async def _plan_and_evolve(self) -> Phase:
        status, experiment = self.stored, self._experiment
        stored = await self._call_store(Store.plan, status["id"])
        saved = await self._call_store(Store.state, status["id"])
        rescore = status.get("pending") == "rescore" and stored is not None
        if stored and not rescore:
            plan = replanning.resumed(experiment, status["treatment"], stored)
        elif task := self._order.task.describe() or await self._ask_for_description():
            plan = replanning.planned(experiment, status, task, stored)
        else:
            return self._halted_as or "queued"
        if stored and saved and would_differ(stored, plan.settings.stop, status):
            status = with_reason(status, "an earlier stop changed its course")
        if rescore:
            status = replanning.rescored(status)
        try:
            return await self._evolve(plan, saved, status, rescore=rescore)
        except TaskIsNoisyError as found:
            self._log.info("task is noisy", generation=found.generation)
            plan, status, keep = replanning.as_noisy(plan, self._current("running"), found)
            saved = None
            if keep:
                await self._save("running")  # with the history so far
                saved = await self._call_store(Store.state, status["id"])
        self._dispatcher.close_order(self._order)  # and with it, all that is out under the old plan
        self._proven = True
        self._open_order()
        return await self._evolve(plan, saved, status, rescore=keep)

    async def _evolve(
        self, plan: Plan, saved: bytes | None, status: RunStatus, *, rescore: bool
    ) -> Phase:
        order, roster = self._order, self._dispatcher.scheduler.roster
        order.follow(plan)
        progress = await asyncio.to_thread(Progress, plan, saved, status, rescore=rescore)
        self._progress, order.canary = progress, progress.canary
        only_audits = status.get("pending") == "audit"
        if only_audits:
            progress.arrays = await self._call_store(Store.arrays, status["id"])
        mail: list[Answered | Blamed] = []
        saved_at = self._ticked = time.monotonic()
        unsaved, known = False, None
        while True:
            processes = roster.suitable(order)[1]
            now = time.monotonic()
            self._seconds += now - self._ticked if processes else 0  # waiting isn't active time
            self._ticked = now
            jobs: list[Work] = []
            if mail or processes != known or plan.settings.stop.seconds:
                progress.note_platforms(order.platforms)
                jobs = await asyncio.to_thread(
                    progress.advance, mail, processes or 1, self._seconds, order.seconds
                )
            known = processes
            if only_audits and (self._halted_as or not progress.resuming):
                self._progress = None  # it was finished, and all that is stored of it stands
                if progress.unrepeatable:
                    self.stored = with_reason(self.stored, progress.unrepeatable)
                return "finished"
            if progress.done:
                return "finished"
            if self._halted_as:
                return self._halted_as
            for work in jobs:
                self._dispatcher.submit(order, work)
                if work.kind == "evaluate" and plan.settings.algorithm.steps_in_flight == 1:
                    self._mailbox.hold_for(len(work.rows))
            self._remember(plan, progress.champion)
            self._publish(with_wait(self._current("running"), self._wait()))
            unsaved = unsaved or bool(mail)
            if unsaved and now - saved_at >= limits.CHECKPOINT_SECONDS:
                await self._save("running")
                # From the end, or a run whose saving takes seconds would do little else.
                saved_at, unsaved = time.monotonic(), False
                self._publish(with_wait(self.stored, self._wait()))
            mail = await self._mailbox.collect()

    def _remember(self, plan: Plan, champion: Table | None) -> None:
        latest = self.champions[-1][1]["fitness"][0] if self.champions else None
        if champion and champion["fitness"][0] != latest:
            self.champions.append((plan, champion.take([0])))  # a copy, which frees its population

    def _wait(self) -> Wait | None:
        order, now = self._order, time.monotonic()
        if order.leases or not order.queue:
            self._served = now
        starved = now - self._served > limits.SILENCE_SECONDS
        return waiting.of_active_run(self._dispatcher.scheduler.roster, order, starved)

    async def _ask_for_description(self) -> Description | None:
        rows = Table({"id": np.zeros(1, np.int64)})
        self._dispatcher.submit(self._order, Work("describe", rows))
        while not self._halted_as:
            for delivery in await self._mailbox.collect():
                if isinstance(delivery, Blamed):
                    raise RunFailedError(f"The task can't describe itself:\n{delivery.error}")
                try:
                    return Description.model_validate_json(delivery.done.description or "")
                except ValidationError as error:
                    raise RunFailedError(f"The task's description is invalid: {error}") from None
            self._publish(with_wait(self._current("running"), self._wait()))
        return None

    def _current(self, phase: Phase) -> RunStatus:
        status = self.stored
        if progress := self._progress:
            progress.note_platforms(self._order.platforms)
            if self._order.flaky and self._order.has_blamed:
                progress.spoil(_FLAKY)
            status = progress.status(self._seconds)
        return with_wait(status | {"status": phase}, None)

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
        if checkpoint or phase in ("finished", "failed"):
            status.pop("pending", None)
        await self._call_store(Store.save, [status], checkpoint)
        if self._progress:
            self._progress.saved()
        self.stored = status
        self._publish(status)

    async def _call_store(
        self,
        method: Callable[Concatenate[Store, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        """While the disk is full or the store is locked, the run pauses here with all its work."""
        said = None
        while True:
            try:
                return await self._store.call(method, *args, **kwargs)
            except StoreError as error:
                if self._halted_as:
                    raise
                if said != (said := str(error)):
                    self._log.error("run paused", why=said)
                    paused = self._current("paused") | {"error": said}
                    self._publish(with_wait(paused, waiting.for_store(said)))
                await asyncio.sleep(_RETRY_SECONDS)
                self._ticked = time.monotonic()
