"""One run's evolution, audits and history, and their state as a status or a checkpoint.

All of it is synchronous and takes its time as an argument. The run's actor calls it off the loop.
"""

from collections.abc import Iterable

from cladon.networks.champions import champion_document
from cladon.protocol import limits
from cladon.protocol.audit import Verdict
from cladon.protocol.messages import Done
from cladon.protocol.plan import Plan
from cladon.protocol.status import RunStatus, with_note, with_reason
from cladon.protocol.table import Array, Table
from cladon.protocol.tasks import UserTask
from cladon.server import checkpoint
from cladon.server.audit import NOT_REPRODUCIBLE, AuditJob, Auditor, explanation
from cladon.server.dispatch.order import Answered, Blamed, Work
from cladon.server.evolution.history import History, Samples
from cladon.server.evolution.loop import Evolution, Generation, State
from cladon.server.evolution.noise import NoisyEvolution
from cladon.server.evolution.retrospect import Retrospect
from cladon.server.store import Checkpoint

_SOLVED_AT_ONCE = (
    "Its first population already reached stop.fitness, so nothing was evolved. Cladon maximises"
    " fitness: for a loss, return its negative, and give stop.fitness in that sign too."
)


class RunFailedError(Exception):
    """The run can't go on, through no fault of Cladon's."""


class TaskIsNoisyError(Exception):
    """An audit has found that the task's scores vary by chance."""

    def __init__(self, generation: int, *, at_once: bool) -> None:
        """`at_once` says that it was the run's first audit, which no stop or crash can move."""
        self.generation, self.at_once = generation, at_once


class Progress:
    def __init__(
        self, plan: Plan, saved: bytes | None, status: RunStatus, *, rescore: bool = False
    ) -> None:
        """With `rescore`, the saved population is scored again, as if it were a first one."""
        state, samples = checkpoint.load(saved) if saved else (State(), Samples())
        if state.champion is None and state.population and not state.entrants:  # all of it failed
            if state.folded > plan.settings.algorithm.population:
                rescore = True  # that was an attempt to score an evolved population again
            elif not rescore:
                state, samples = State(), Samples()
        self.plan, self._status = plan, status.copy()
        self._replaces_history = not state.bred
        if not status["error"]:
            state.failed_in_a_row = 0  # it is having another try after it failed
        plan.settings.check_known(plan.task)
        self._evolution = evolution = (NoisyEvolution if plan.task.noisy else Evolution)(
            plan, state
        )
        if rescore:
            evolution.score_again()
            samples.waiting = []
        self._history = History(plan, evolution.as_sent, samples)
        self._auditor = Auditor(plan, evolution, is_new=self._replaces_history)
        self.arrays: dict[str, Array] = {}
        self._ending = self._finalized = self._audited_last = False
        self.unrepeatable: str | None = None  # why, if an audit has found that
        self._refuted: Verdict | None = None
        self._retrospect: Retrospect  # once it is ending
        self._record(evolution.catch_up(), status["seconds"])
        # Nothing is evaluated until the task is known to be the one that gave the saved scores.
        self.resuming = self.champion is not None
        if plan.settings.algorithm.steps_in_flight is None:
            self.spoil("steady state without lag takes results in the order of their arrival")

    @property
    def done(self) -> bool:
        audited = self._audited_last and not self._auditor.in_flight
        return self._finalized and audited and not self._history.samples.waiting

    @property
    def champion(self) -> Table | None:
        return self._evolution.state.champion

    @property
    def canary(self) -> Table | None:
        """A row that is known to succeed, as it was sent to be evaluated."""
        return self.champion and self._evolution.as_sent(self.champion)

    def advance(
        self, mail: Iterable[Answered | Blamed], processes: int, seconds: float, worked: float
    ) -> list[Work]:
        """Take in what the workers sent, and say what they must do next.

        `seconds` is the run's active time, and `worked` the time that workers have spent on it.
        """
        evolution, history, auditor = self._evolution, self._history, self._auditor
        was_resuming = self.resuming
        jobs = [job for delivery in mail for job in self._take(delivery, seconds)]
        if evolution.hopeless:
            raise RunFailedError(f"Every evaluation fails. The first:\n{self._status['error']}")
        if self.resuming:
            return jobs if auditor.in_flight else [_audit(auditor.ask(resumed=True))]
        if was_resuming and self._status.get("pending") == "audit":
            return []

        last = evolution.snapshot()
        limit = self.plan.settings.stop.seconds
        out_of_time = limit is not None and seconds >= limit
        if last and not self._ending and (evolution.finished or out_of_time):
            if not evolution.finished:
                self.spoil("it was stopped by the clock")
            self._ending = True
            history.record(last, seconds, last=True)
            self._retrospect = history.retrospect(last)
            jobs += self._next_champion()
        elif not self._ending and len(history.samples.waiting) < limits.MEASUREMENTS_IN_FLIGHT:
            jobs += [Work("evaluate", rows) for rows in evolution.ask(processes)]
        if not (auditor.in_flight or self._audited_last) and (self._ending or auditor.is_due):
            self._audited_last = self._ending
            jobs.insert(0, _audit(auditor.ask(worked=worked, last=self._ending)))
        return jobs + [Work("measure", rows) for rows in history.ask()]

    def _take(self, delivery: Answered | Blamed, seconds: float) -> list[Work]:
        if isinstance(delivery, Answered):
            self._auditor.note_setup(delivery.done.setup_seconds)
        if delivery.kind == "audit":
            return self._take_audit(delivery)
        rows = delivery.rows if isinstance(delivery, Answered) else self._blame(delivery)
        if delivery.kind == "measure":
            self._history.tell(rows)
        elif delivery.kind == "evaluate" and not self._ending:
            self._record(self._evolution.tell(rows), seconds)
        elif delivery.kind == "finalize" and isinstance(delivery, Answered):
            return self._finalize(delivery.done)
        return []

    def _take_audit(self, delivery: Answered | Blamed) -> list[Work]:
        auditor = self._auditor
        if isinstance(delivery, Blamed):
            if lighter := auditor.without_new_seeds():
                return [_audit(lighter)]
            raise RunFailedError(
                f"The task now fails on networks that it has scored:\n{delivery.error}"
            )
        verdict = delivery.done.verdict
        assert verdict
        finding, several_platforms = verdict.finding, len(self._status["platforms"]) > 1
        if finding in ("seed", "chance") and not self.plan.task.noisy:
            raise TaskIsNoisyError(auditor.generation, at_once=auditor.is_first)
        harmless = finding in ("sound", *NOT_REPRODUCIBLE)
        if not (harmless or (finding == "rounding" and several_platforms)):
            self._refuted = verdict
            if not self.resuming:
                self.spoil("its scores didn't repeat in an audit")
            raise RunFailedError(explanation(verdict, resumed=self.resuming))
        if finding in NOT_REPRODUCIBLE and not (finding == "inexact" and several_platforms):
            self.unrepeatable = NOT_REPRODUCIBLE[finding]
            self.spoil(self.unrepeatable)
        auditor.tell(verdict)
        self.resuming = False
        return []

    def _record(self, generations: list[Generation], seconds: float) -> None:
        for generation in generations:
            self._history.record(generation, seconds)

    def _blame(self, blamed: Blamed) -> Table:
        if blamed.kind == "finalize":
            raise RunFailedError(f"The task failed on the finished champion:\n{blamed.error}")
        self._status["error"] = self._status["error"] or blamed.error
        if blamed.cause == "timeout":
            self.spoil("an evaluation timed out")
        return blamed.ids

    def _next_champion(self) -> list[Work]:
        champion = self._retrospect.next()
        return [] if champion is None else [Work("finalize", champion)]

    def _finalize(self, done: Done) -> list[Work]:
        self._retrospect.tell(done.metrics)
        if not (jobs := self._next_champion()):
            metrics, arrays = self._retrospect.findings()
            self._status["metrics"], self.arrays = done.metrics | metrics, done.arrays | arrays
            self._finalized = True
            is_users = isinstance(self.plan.settings.task, UserTask)
            if is_users and self._evolution.solved and not self._evolution.generation:
                self._status = with_note(self._status, _SOLVED_AT_ONCE)
        return jobs

    def spoil(self, reason: str) -> None:
        self._status = with_reason(self._status, reason)

    def note_platforms(self, platforms: Iterable[str]) -> None:
        """A platform names torch only once a task has loaded it, so one may extend another."""
        known = {*self._status["platforms"], *platforms}
        distinct = [one for one in known if not any(o.startswith(f"{one}, ") for o in known)]
        self._status["platforms"] = sorted(distinct)
        if len(distinct) > 1:
            self.spoil("its workers ran on different platforms")

    def status(self, seconds: float) -> RunStatus:
        evolution, state, status = self._evolution, self._evolution.state, self._status
        if self.plan.task.noisy:
            status["assured_fitness"] = evolution.assured_fitness
        limit = self.plan.settings.stop.seconds
        spent = max(evolution.spent, seconds / limit if limit else 0)
        status = status | {
            "progress": 1.0 if self.done else min(1.0, spent),
            "generations": evolution.generation,
            "evaluations": evolution.evaluations,
            "failed_evaluations": state.failed,
            "seconds": seconds,
            "best_fitness": evolution.best_fitness,
            "best_generation": None if state.champion is None else state.champion_since,
            "statistics": status["statistics"] | self._history.latest,
        }
        return _as_earned(status, self._refuted.earned) if self._refuted else status

    def checkpoint(self) -> tuple[Checkpoint, str | None]:
        """What to store, and the population's digest."""
        history = self._history
        champion = champion_document(self.plan, self.champion) if self.champion else None
        saved = checkpoint.dump(self._evolution.state, history.samples)
        stored = Checkpoint(
            self.plan, saved, champion, self.arrays, history.unsaved, self._replaces_history
        )
        return stored, self._evolution.digest()

    def saved(self) -> None:
        self._history.unsaved, self._replaces_history = {}, False


def _audit(job: AuditJob) -> Work:
    return Work("audit", job.rows, audit=job.request)


def _as_earned(status: RunStatus, earned: float | None) -> RunStatus:
    """After a failed audit, a run reports only what its champion scored on a fresh task."""
    statistics = {key: value for key, value in status["statistics"].items() if "fitness" not in key}
    status = status | {"best_fitness": earned, "statistics": statistics, "metrics": {}}
    return status | {"assured_fitness": None} if "assured_fitness" in status else status
