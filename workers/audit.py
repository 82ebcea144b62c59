"""Scoring recorded individuals again, and finding the likely cause if their scores don't repeat."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from cladon.protocol.audit import MEAN_TRIALS, AuditRequest, Finding, Sample, Verdict
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table, concatenate
from cladon.workers.clock import clock
from cladon.workers.devices import device_fault
from cladon.workers.evaluation import Evaluator
from cladon.workers.generators import global_states
from cladon.workers.state import Part, snapshot
from cladon.workers.tracebacks import explain

# Scores agree within this share of their size, or this much if they are near 0.
RELATIVE, ABSOLUTE = 1e-5, 1e-6
STANDARD_ERRORS = 5  # by which a noisy champion's mean may be off
_SEEDS_IF_DRAWING = 16  # for each individual, when a task draws from the global generators
_ATTEMPTS = 8  # at an evaluation that fails, since a passing error is no finding
_REPLAYS = 8  # that must all match, so that chance can't pass for state
_SUSPECTS = 30  # parts of the state that are tried one by one, to name the cause
_SEARCH_SECONDS = 2  # in which to look for a rare difference, beyond the first three rounds
_NUDGES = (1e-7, -1e-7, 1e-6, -1e-6, 1e-5, -1e-5, 1e-4, -1e-4, 1e-3, -1e-3)  # of the weights


class Audit:
    def __init__(
        self, plan: Plan, rows: Table, request: AuditRequest, set_up: Callable[[bool], Evaluator]
    ) -> None:
        """`rows` has the champion first, with the results that the run recorded.

        `set_up(fresh)` gives the run's evaluator. A fitness of NaN means that there is no record.
        """
        self._plan, self._rows, self._request, self._set_up = plan, rows, request, set_up
        self._recorded = _scores(rows)
        self._known = ~np.isnan(rows["fitness"])
        self._floor = ABSOLUTE * min(1, abs(self._recorded[self._known]).max(initial=0))
        self._champion, self._columns = rows.slice(0, 1), plan.result_columns
        self._error = "Its fitness is NaN."

    def verdict(self) -> Verdict:
        request = self._request
        self._take_evaluator(fresh=request.fresh)
        if request.varies:
            return self._unless_drifted(Verdict(finding="chance"), MEAN_TRIALS)
        before = global_states()
        others = self._rows.slice(1, len(self._rows))
        results = concatenate([self._evaluate(rows) for rows in (self._champion, others) if rows])
        if self._is_beyond_rounding(lambda: self._mismatches(_scores(results))):
            return self._diagnose(_scores(results))
        if request.other_seeds and (verdict := self._on_other_seeds(before != global_states())):
            return verdict
        exact = all(
            np.array_equal(results[name][self._known], self._rows[name][self._known])
            for name in ("fitness", "objectives", "behavior")
            if name in self._rows
        )
        verdict = Verdict(finding="sound" if exact else "inexact")
        if request.first and self._advances_a_generator():
            verdict = Verdict(finding="generator")
        return (
            self._unless_drifted(verdict, request.mean_trials) if request.compare_mean else verdict
        )

    def _advances_a_generator(self) -> bool:
        """Whether one of the task's own is in another state each time that a trial ends."""
        task = self._evaluator.task
        if not any(part.is_generator for part in snapshot(task, arrays=False)):
            return False
        # Any individual will do, and the last is likely to take less time than the champion.
        last = self._rows.slice(len(self._rows) - 1, len(self._rows))
        self._evaluate(last)
        generators = [part for part in snapshot(task, arrays=False) if part.is_generator]
        self._evaluate(last)
        return any(part.has_changed() for part in generators)

    def _on_other_seeds(self, draws: bool) -> Verdict | None:
        """A task that draws from the global generators gets a closer look."""
        rows = np.zeros(self._request.other_seeds, np.int64)
        if draws:
            rows = np.append(rows, np.arange(len(self._rows)).repeat(_SEEDS_IF_DRAWING))
        recorded, found = self._recorded[rows], _scores(self._evaluate(self._reseeded(rows)))

        def differs() -> Array:
            unequal: Array = self._differ(found, recorded) & ~np.isnan(found[:, :1])
            return unequal

        if self._is_beyond_rounding(differs):
            return self._finding("seed", recorded, found, differs())
        return None

    def _is_beyond_rounding(self, differs: Callable[[], Array]) -> bool:
        """A score near 0 has the rounding error of larger terms, as a poor network shows them."""
        if differs().any() and self._floor < ABSOLUTE:
            poor = np.nan_to_num(abs(_scores(self._evaluate(self._champion, nudge=-0.5))))
            self._floor = max(self._floor, ABSOLUTE * min(1, poor.max()))
        return bool(differs().any())

    def _diagnose(self, audited: Array) -> Verdict:
        self._take_evaluator(fresh=True)
        parts = snapshot(self._evaluator.task)
        rounds, deadline = [self._each_alone()], time.monotonic() + _SEARCH_SECONDS
        first = rounds[0]
        while len(rounds) < 3 or time.monotonic() < deadline:
            rounds.append(self._each_alone())
            if self._differ(rounds[-1], first).any():
                return self._explain_variation(parts, np.array(rounds), audited)

        together, again = (_scores(self._evaluate(self._rows)) for _ in range(2))
        if self._differ(together, again).any():
            return self._by_chance(audited)
        if (differs := self._differ(together, first)).any():
            return self._finding("batch", together, first, differs, stops=True)
        mismatches = self._mismatches(first)
        if not mismatches.any():  # the difference was too rare to come again
            return self._by_chance(audited)
        changing = [part.name for part in parts if part.has_changed()]
        del parts  # which hold on to the task
        self._take_evaluator(fresh=True)
        if (differs := self._differ(second := self._each_alone(), first)).any():
            return self._finding("setup", first, second, differs, stops=True)
        if self._plan.task.noisy and 2 * mismatches.any(axis=1).sum() < self._known.sum():
            return self._by_chance(audited)
        # Chaos, or a threshold, can make much of a last bit.
        nudged = np.array([_scores(self._evaluate(self._rows, nudge)) for nudge in _NUDGES])
        reach = np.nan_to_num(abs(nudged - first)).max(axis=(0, 1))
        explained = (abs(first - self._recorded) <= 3 * reach)[mismatches].all()
        finding: Finding = "rounding" if explained else "changed"
        verdict = self._finding(finding, self._recorded, first, mismatches, stops=True)
        return verdict.model_copy(update={"changing": _some_of(changing)})

    def _explain_variation(self, parts: Sequence[Part], rounds: Array, audited: Array) -> Verdict:
        """Whether putting back the task's generators, or all its state, gives the same rounds."""

        def replay(restored: Sequence[Part]) -> Array:
            for part in restored:
                if part.has_changed():
                    part.restore()
            return np.array([self._each_alone() for _ in rounds])

        def repeats(restored: Sequence[Part]) -> bool:
            return not self._differ(replay(restored), rounds).any()

        def matters(part: Part) -> bool:
            """Leaving one part out may also break the task, which says nothing about that part."""
            again = replay([other for other in parts if other is not part])
            return bool((self._differ(again, rounds) & ~np.isnan(again)).any())

        changed = [part for part in parts if not part.is_generator and part.has_changed()]
        generators = [part for part in parts if part.is_generator]
        if not changed or repeats(generators) or not all(repeats(parts) for _ in range(_REPLAYS)):
            return self._by_chance(audited)
        names = [part.name for part in changed[:_SUSPECTS] if matters(part)]
        made_on_first_use = {p.name for p in snapshot(self._evaluator.task) if p.is_generator}
        if names and made_on_first_use.issuperset(names):
            return self._by_chance(audited)
        first, detail = rounds[0], _some_of(names or [part.name for part in changed])
        mismatches = self._mismatches(first)
        later = self._recorded if mismatches.any() else rounds[-1]
        differs = mismatches if mismatches.any() else self._differ(later, first)
        return self._finding("state", later, first, differs, stops=True, detail=detail)

    def _by_chance(self, audited: Array) -> Verdict:
        verdict = self._finding("chance", self._recorded, audited, self._mismatches(audited))
        if self._request.confirmed:
            self._take_evaluator(fresh=True)
        return self._unless_drifted(verdict, MEAN_TRIALS)

    def _unless_drifted(self, verdict: Verdict, trials: int) -> Verdict:
        """Where single scores can't be compared, a noisy champion's mean still can."""
        if (confirmed := self._request.confirmed) is None:
            return verdict
        scores = self._new_trials(trials)
        if _same_mean(confirmed, scores, self._floor) if len(scores) else trials < MEAN_TRIALS:
            return verdict
        mean = float(scores.mean()) if len(scores) else None
        return Verdict(
            finding="drift",
            of_champion=True,
            recorded=confirmed.mean,
            found=mean,
            earned=mean,
            detail="" if len(scores) else self._error,
        )

    def _new_trials(self, count: int) -> Array:
        """The champion's fitness on new seeds, less those on which it fails."""
        scores = self._each_alone(self._reseeded(np.zeros(count, np.int64)))[:, 0]
        succeeded: Array = scores[~np.isnan(scores)]
        return succeeded

    def _earned(self) -> float | None:
        """The champion's fitness on a fresh task, which is a mean if the task is noisy."""
        self._take_evaluator(fresh=True)
        if not self._plan.task.noisy:
            return _finite(self._each_alone(self._champion)[0, 0])
        scores = self._new_trials(MEAN_TRIALS)
        return float(scores.mean()) if len(scores) else None

    def _finding(
        self,
        finding: Finding,
        recorded: Array,
        found: Array,
        differs: Array,
        *,
        stops: bool = False,
        detail: str = "",
    ) -> Verdict:
        """About the first score that differs, which is the champion's if it can be.

        A finding that `stops` the run says what the champion earns.
        """
        row, column = np.argwhere(differs)[0].tolist()
        one, other = _finite(recorded[row, column]), _finite(found[row, column])
        return Verdict(
            finding=finding,
            of_champion=row == 0,
            score=["fitness", *self._plan.task.objectives][column],
            recorded=one,
            found=other,
            detail=detail or ("" if other is not None else self._error),
            earned=self._earned() if stops else None,
        )

    def _take_evaluator(self, *, fresh: bool) -> None:
        vars(self).pop("_evaluator", None)  # a task may hold much memory, a port or a lock
        self._evaluator = self._set_up(fresh)

    def _evaluate(self, rows: Table, nudge: float = 0) -> Table:
        """An error fails all the rows. Those that have a record are then tried again."""
        limit = clock.limit
        clock.limit *= len(rows)  # nothing can split an audit's batch
        try:
            for _ in range(_ATTEMPTS):
                results = self._attempt(rows, nudge)
                if not (np.isnan(results["fitness"]) & ~np.isnan(rows["fitness"])).any():
                    break
        finally:
            clock.limit = limit
        return results

    def _attempt(self, rows: Table, nudge: float) -> Table:
        evaluator = self._evaluator
        try:
            results, error = evaluator.nudged(rows, nudge) if nudge else evaluator.evaluate(rows)
        except (Exception, SystemExit) as failure:
            if device_fault(failure):
                raise
            columns = {
                n: np.zeros((len(rows), *c.shape), c.dtype) for n, c in self._columns.items()
            }
            results = Table(columns | {"fitness": np.full(len(rows), np.nan)})
            error = explain(failure)
        self._error = error or self._error
        return results

    def _each_alone(self, rows: Table | None = None) -> Array:
        rows = rows or self._rows
        alone = (self._evaluate(rows.slice(row, row + 1)) for row in range(len(rows)))
        return np.concatenate([_scores(results) for results in alone])

    def _reseeded(self, rows: Array) -> Table:
        """Those rows, on seeds that evolution hasn't met. Any of them may fail on these."""
        rng = np.random.default_rng([self._plan.seed, 2, int(self._rows["id"][0])])
        columns = {"seed": rng.integers(0, 2**53, len(rows)), "fitness": np.full(len(rows), np.nan)}
        return self._rows.take(rows).with_columns(columns)

    def _differ(self, one: Array, other: Array) -> Array:
        differs: Array = ~np.isclose(one, other, RELATIVE, self._floor, equal_nan=True)
        return differs

    def _mismatches(self, found: Array) -> Array:
        mismatches: Array = self._differ(found, self._recorded) & self._known[:, None]
        return mismatches


def _scores(results: Table) -> Array:
    """(rows, fitness and then the task's objectives), all NaN where an evaluation failed."""
    scores = np.column_stack([results[n] for n in ("fitness", "objectives") if n in results])
    return np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, np.nan)


def _same_mean(confirmed: Sample, scores: Array, floor: float) -> bool:
    """By the larger spread, since a sample that misses a rare outcome has too little."""
    deviation = max(confirmed.deviation, float(scores.std()))
    error = deviation * math.sqrt(1 / confirmed.count + 1 / len(scores))
    margin = STANDARD_ERRORS * error + floor
    return math.isclose(scores.mean(), confirmed.mean, rel_tol=RELATIVE, abs_tol=margin)


def _some_of(names: list[str]) -> str:
    return ", ".join(list(dict.fromkeys(names))[:3])


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
