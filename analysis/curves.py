"""Medians over replicates along the generations, and where treatments differ."""

import math
from typing import NamedTuple

import numpy as np

from cladon.analysis import statistics
from cladon.analysis.records import Record, Records, Treatment
from cladon.protocol.table import Array

LONGEST_ON_A_LINEAR_AXIS = 5_000  # generations
_POINTS = 200
_MARKS = 30


class Quantity(NamedTuple):
    key: str
    label: str
    column: str  # of the history
    meaning: str


QUANTITIES = (
    Quantity("fitness", "Best fitness", "best_fitness", "The champion's fitness."),
    Quantity("q", "Champion's Q", "champion_q", "The champion's modularity."),
    Quantity(
        "match",
        "Match with recommended modules",
        "mean_distance",
        "One less the population's mean distance from the recommended modules.",
    ),
    Quantity(
        "modular-diversity",
        "Modular diversity",
        "modular_diversity",
        "The mean distance between two individuals' decompositions.",
    ),
    Quantity(
        "behavioral-diversity",
        "Behavioural diversity",
        "behavioral_diversity",
        "The mean distance between two individuals' behaviours.",
    ),
)


class Curve(NamedTuple):
    treatment: Treatment
    generations: Array
    values: Array  # (started runs, generations), NaN where a run has none
    median: Array
    low: Array
    high: Array
    runs: Array  # how many have a value

    @property
    def firm(self) -> Array:
        """Where at least half the runs remain. Beyond, the median is that of a biased few."""
        firm: Array = 2 * self.runs >= len(self.values)
        return firm

    def at(self, generation: float, runs: list[Record]) -> Array:
        rows = np.isin([run.id for run in self.treatment.started], [run.id for run in runs])
        values = self.values[rows][:, self.generations == generation].ravel()
        present: Array = values[~np.isnan(values)]
        return present


class Mark(NamedTuple):
    treatment: Treatment
    generation: float
    effect: float  # above a half where the treatment is higher than the baseline
    p: float
    corrected: float


def curves(records: Records, quantity: Quantity) -> list[Curve]:
    """One for each treatment that has this quantity."""
    recorded = [run.history["generation"] for t in records.started for run in t.started]
    generations = np.unique(np.concatenate([[0], *recorded]))
    found = (_curve(treatment, quantity, generations) for treatment in records.started)
    return [curve for curve in found if len(curve.generations)]


def _curve(treatment: Treatment, quantity: Quantity, generations: Array) -> Curve:
    values = np.full((len(treatment.started), len(generations)), np.nan)
    ends = np.zeros((len(values), 1))
    for row, run in enumerate(treatment.started):
        own = run.history["generation"]
        values[row, np.searchsorted(generations, own)] = run.history[quantity.column]
        ends[row] = own.max(initial=0)
    # A run's last row falls between the generations that all record. It can't stand for the rest.
    going = ends > generations
    shared = 2 * (going & ~np.isnan(values)).sum(axis=0) > going.sum(axis=0)
    shared |= ~going.any(axis=0)
    if quantity.column == "best_fitness":
        within_budget = generations <= _last_generation(treatment)
        for row, run in enumerate(treatment.started):
            if run.finished:
                values[row, within_budget & (generations > ends[row])] = run.fitness
    kept = np.flatnonzero(shared & ~np.isnan(values).all(axis=0))
    if len(kept) > _POINTS:
        kept = kept[_spread(generations[kept], generations[-1], _POINTS)]
    values = 1 - values[:, kept] if quantity.key == "match" else values[:, kept]
    runs = np.count_nonzero(~np.isnan(values), axis=0)
    return Curve(treatment, generations[kept], values, *statistics.median_band(values), runs)


def _last_generation(treatment: Treatment) -> float:
    if treatment.plan is None:
        return 0
    stop = treatment.plan.settings.stop
    generations = math.inf if stop.generations is None else stop.generations
    return min(generations, (stop.evaluations or math.inf) / treatment.population - 1)


def _spread(generations: Array, last: float, count: int) -> Array:
    """The places of up to `count` generations, evenly apart on an axis that ends at `last`."""
    if last > LONGEST_ON_A_LINEAR_AXIS:
        wanted = np.append(0, np.geomspace(1, last, count - 1))
    else:
        wanted = np.linspace(0, last, count)
    return np.unique(np.searchsorted(generations, wanted).clip(max=len(generations) - 1))


def marks(records: Records, drawn: list[Curve]) -> list[Mark]:
    """Tests against the baseline along the curves, corrected within each generation."""
    base = next((curve for curve in drawn if curve.treatment is records.baseline), None)
    if base is None:
        return []
    others = [
        (
            curve,
            curve.treatment.finished_with(base.treatment),
            base.treatment.finished_with(curve.treatment),
        )
        for curve in drawn
        if curve is not base
    ]
    found = []
    for generation in base.generations[_spread(base.generations, base.generations[-1], _MARKS)]:
        tests = []
        for curve, own, theirs in others:
            one, other = curve.at(generation, own), base.at(generation, theirs)
            if min(len(one), len(other)) > 1:
                tests.append((curve.treatment, statistics.mann_whitney(one, other)))
        corrected = statistics.holm([test.p for _, test in tests])
        found += [
            Mark(treatment, float(generation), *test, p)
            for (treatment, test), p in zip(tests, corrected, strict=True)
        ]
    return found
