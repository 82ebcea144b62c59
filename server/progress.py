"""One run's evolution and history, and their state as a status or a checkpoint.

All of it is synchronous and takes its time as an argument. The run's actor calls it off the loop.
"""

from collections.abc import Iterable
from typing import TypeAlias

from cladon.networks.champions import champion_document
from cladon.protocol import limits
from cladon.protocol.messages import Done, JobKind
from cladon.protocol.plan import Plan
from cladon.protocol.status import RunStatus, with_reason
from cladon.protocol.table import Array, Table
from cladon.server import checkpoint
from cladon.server.dispatch.order import Answered, Blamed
from cladon.server.evolution.history import History
from cladon.server.evolution.loop import Evolution, Generation
from cladon.server.evolution.noise import NoisyEvolution
from cladon.server.evolution.retrospect import Retrospect
from cladon.server.store import Checkpoint

Jobs: TypeAlias = list[tuple[JobKind, Table]]


class RunFailedError(Exception):
    """The run can't go on, through no fault of Cladon's."""


class Progress:
    def __init__(self, plan: Plan, saved: bytes | None, status: RunStatus) -> None:
        state, samples = checkpoint.load(saved) if saved else (None, None)
        self.plan, self._status = plan, status.copy()
        if state and not status["error"]:
            state.failed_in_a_row = 0  # it is having another try after it failed
        plan.settings.check_known(plan.task)
        self._evolution = (NoisyEvolution if plan.task.noisy else Evolution)(plan, state)
        self._history = History(plan, self._evolution.as_sent, samples)
        self._arrays: dict[str, Array] = {}
        self._ending = self._finalized = False
        self._retrospect: Retrospect  # once it is ending
        self._record(self._evolution.catch_up(), status["seconds"])
        if plan.settings.algorithm.steps_in_flight is None:
            self._spoil("steady state without lag takes results in the order of their arrival")

    @property
    def done(self) -> bool:
        return self._finalized and not self._history.samples.waiting

    @property
    def champion(self) -> Table | None:
        """As it was sent to be evaluated."""
        champion = self._evolution.state.champion
        return champion and self._evolution.as_sent(champion)

    def advance(self, mail: Iterable[Answered | Blamed], processes: int, seconds: float) -> Jobs:
        """Take in what the workers sent, and say what they must do next."""
        evolution, history = self._evolution, self._history
        jobs: Jobs = []
        for delivery in mail:
            rows = delivery.rows if isinstance(delivery, Answered) else self._blame(delivery)
            if delivery.kind == "measure":
                history.tell(rows)
            elif delivery.kind == "evaluate" and not self._ending:
                self._record(evolution.tell(rows), seconds)
            elif delivery.kind == "finalize" and isinstance(delivery, Answered):
                jobs += self._finalize(delivery.done)
        if evolution.hopeless:
            raise RunFailedError(f"Every evaluation fails. The first:\n{self._status['error']}")

        last = evolution.snapshot()
        limit = self.plan.settings.stop.seconds
        out_of_time = limit is not None and seconds >= limit
        if last and not self._ending and (evolution.finished or out_of_time):
            if not evolution.finished:
                self._spoil("it was stopped by the clock")
            self._ending = True
            history.record(last, seconds, last=True)
            self._retrospect = history.retrospect(last)
            jobs += self._next_champion()
        elif not self._ending and len(history.samples.waiting) < limits.MEASUREMENTS_IN_FLIGHT:
            jobs += [("evaluate", rows) for rows in evolution.ask(processes)]
        return jobs + [("measure", rows) for rows in history.ask()]

    def _record(self, generations: list[Generation], seconds: float) -> None:
        for generation in generations:
            self._history.record(generation, seconds)

    def _blame(self, blamed: Blamed) -> Table:
        if blamed.kind == "finalize":
            raise RunFailedError(f"The task failed on the finished champion:\n{blamed.error}")
        self._status["error"] = self._status["error"] or blamed.error
        if blamed.cause == "timeout":
            self._spoil("an evaluation timed out")
        return blamed.ids

    def _next_champion(self) -> Jobs:
        champion = self._retrospect.next()
        return [] if champion is None else [("finalize", champion)]

    def _finalize(self, done: Done) -> Jobs:
        self._retrospect.tell(done.metrics)
        if not (jobs := self._next_champion()):
            metrics, arrays = self._retrospect.findings()
            self._status["metrics"], self._arrays = done.metrics | metrics, done.arrays | arrays
            self._finalized = True
        return jobs

    def _spoil(self, reason: str) -> None:
        self._status = with_reason(self._status, reason)

    def status(self, seconds: float, platforms: set[str]) -> RunStatus:
        self._status["platforms"] = sorted({*self._status["platforms"], *platforms})
        if len(self._status["platforms"]) > 1:
            self._spoil("its workers ran on different platforms")
        evolution, state, status = self._evolution, self._evolution.state, self._status
        if self.plan.task.noisy:
            status["assured_fitness"] = evolution.assured_fitness
        limit = self.plan.settings.stop.seconds
        spent = max(evolution.spent, seconds / limit if limit else 0)
        return status | {
            "progress": 1.0 if self.done else min(1.0, spent),
            "generations": evolution.generation,
            "evaluations": evolution.evaluations,
            "failed_evaluations": state.failed,
            "seconds": seconds,
            "best_fitness": evolution.best_fitness,
            "best_generation": None if state.champion is None else state.champion_since,
            "statistics": status["statistics"] | self._history.latest,
        }

    def checkpoint(self) -> tuple[Checkpoint, str | None]:
        """What to store, and the population's digest."""
        state, history = self._evolution.state, self._history
        champion = None
        if state.champion is not None:
            champion = champion_document(self.plan, state.champion)
        saved = checkpoint.dump(state, history.samples)
        stored = Checkpoint(self.plan, saved, champion, self._arrays, history.unsaved)
        return stored, self._evolution.digest()

    def saved(self) -> None:
        self._history.unsaved = {}
