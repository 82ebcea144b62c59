"""Scoring an audit's individuals again, and comparing the scores with those that were recorded.

Scores are arrays (rows, fitness and then the task's objectives). A row that failed is all NaN.
"""

import math
from collections.abc import Callable

import numpy as np

from cladon.protocol.audit import MEAN_TRIALS, Finding, Sample, Verdict
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.workers.clock import clock
from cladon.workers.devices import device_fault
from cladon.workers.evaluation import Evaluator
from cladon.workers.tracebacks import explain

# Scores agree within this share of their size, or this much if they are near 0.
RELATIVE, ABSOLUTE = 1e-5, 1e-6
STANDARD_ERRORS = 5  # by which a noisy champion's mean may be off
_ATTEMPTS = 8  # at an evaluation that fails, since a passing error is no finding


class AuditScorer:
    def __init__(self, plan: Plan, rows: Table, evaluator: Callable[[bool], Evaluator]) -> None:
        """`rows` has the champion first, with its recorded results, or NaN if there are none.

        `evaluator(fresh)` gives the run's, after setting its task up anew if `fresh`.
        """
        self.plan, self.rows, self._evaluator = plan, rows, evaluator
        self.champion, self.recorded = rows.slice(0, 1), scores_in(rows)
        self.known = ~np.isnan(rows["fitness"])
        self._floor = ABSOLUTE * min(1, abs(self.recorded[self.known]).max(initial=0))
        self._error = "Its fitness is NaN."

    @property
    def task(self) -> object:
        return self._evaluator(False).task

    def set_up_anew(self) -> None:
        self._evaluator(True)

    def evaluate(self, rows: Table, nudge: float = 0) -> Table:
        """In one batch. Rows that have a record and now fail are tried again."""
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
        evaluator = self._evaluator(False)
        try:
            results, error = evaluator.nudged(rows, nudge) if nudge else evaluator.evaluate(rows)
        except (Exception, SystemExit) as failure:
            if device_fault(failure):
                raise
            layout = self.plan.result_columns.items()
            columns = {name: np.zeros((len(rows), *shape), kind) for name, (kind, shape) in layout}
            results = Table(columns | {"fitness": np.full(len(rows), np.nan)})
            error = explain(failure)
        self._error = error or self._error
        return results

    def each_alone(self, rows: Table | None = None) -> Array:
        rows = rows or self.rows
        alone = (self.evaluate(rows.slice(row, row + 1)) for row in range(len(rows)))
        return np.concatenate([scores_in(results) for results in alone])

    def reseeded(self, rows: Array) -> Table:
        """Those rows, on seeds that evolution hasn't met. Any of them may fail on these."""
        rng = np.random.default_rng([self.plan.seed, 2, int(self.rows["id"][0])])
        columns = {"seed": rng.integers(0, 2**53, len(rows)), "fitness": np.full(len(rows), np.nan)}
        return self.rows.take(rows).with_columns(columns)

    def differ(self, one: Array, other: Array) -> Array:
        differs: Array = ~np.isclose(one, other, RELATIVE, self._floor, equal_nan=True)
        return differs

    def mismatches(self, found: Array) -> Array:
        mismatches: Array = self.differ(found, self.recorded) & self.known[:, None]
        return mismatches

    def is_beyond_rounding(self, differs: Callable[[], Array]) -> bool:
        """A score near 0 has the rounding error of larger terms, as a poor network shows them."""
        if differs().any() and self._floor < ABSOLUTE:
            poor = np.nan_to_num(abs(scores_in(self.evaluate(self.champion, nudge=-0.5))))
            self._floor = max(self._floor, ABSOLUTE * min(1, poor.max()))
        return bool(differs().any())

    def drift(self, confirmed: Sample | None, trials: int) -> Verdict | None:
        """Where single scores can't be compared, a noisy champion's mean still can."""
        if confirmed is None:
            return None
        scores = self._new_trials(trials)
        if not len(scores):
            failed = Verdict(
                finding="drift", of_champion=True, recorded=confirmed.mean, detail=self._error
            )
            return failed if trials >= MEAN_TRIALS else None
        # By the larger spread, since a sample that misses a rare outcome has too little.
        mean, deviation = float(scores.mean()), max(confirmed.deviation, float(scores.std()))
        error = deviation * math.sqrt(1 / confirmed.count + 1 / len(scores))
        margin = STANDARD_ERRORS * error + self._floor
        if math.isclose(mean, confirmed.mean, rel_tol=RELATIVE, abs_tol=margin):
            return None
        return Verdict(
            finding="drift", of_champion=True, recorded=confirmed.mean, found=mean, earned=mean
        )

    def earned(self) -> float | None:
        """The champion's fitness on a fresh task, which is a mean if the task is noisy."""
        self.set_up_anew()
        if not self.plan.task.noisy:
            return _finite(self.each_alone(self.champion)[0, 0])
        scores = self._new_trials(MEAN_TRIALS)
        return float(scores.mean()) if len(scores) else None

    def _new_trials(self, count: int) -> Array:
        """The champion's fitness on new seeds, less those on which it fails."""
        scores = self.each_alone(self.reseeded(np.zeros(count, np.int64)))[:, 0]
        succeeded: Array = scores[~np.isnan(scores)]
        return succeeded

    def verdict(self, finding: Finding, recorded: Array, found: Array, differs: Array) -> Verdict:
        """About the first score that differs, which is the champion's if it can be."""
        row, column = np.argwhere(differs)[0].tolist()
        now = _finite(found[row, column])
        return Verdict(
            finding=finding,
            of_champion=row == 0,
            score=["fitness", *self.plan.task.objectives][column],
            recorded=_finite(recorded[row, column]),
            found=now,
            detail=self._error if now is None else "",
        )


def scores_in(results: Table) -> Array:
    scores = np.column_stack([results[n] for n in ("fitness", "objectives") if n in results])
    return np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, np.nan)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
