"""Medians over replicates along the generations."""

import math
from typing import NamedTuple

import numpy as np

from cladon.analysis import statistics
from cladon.analysis.records import Record, Records, Treatment
from cladon.analysis.wording import in_words
from cladon.protocol.table import Array

LONGEST_ON_A_LINEAR_AXIS = 5_000  # generations
_POINTS = 200


class Quantity(NamedTuple):
    key: str
    label: str
    column: str  # of the history
    meaning: str


SOLVED = Quantity("solved", "Runs solved (%)", "", "The share of runs that have solved the task.")
_RECORDED = (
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
    control: float = math.nan  # what the task measured of random weights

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


def curves(records: Records) -> dict[Quantity, list[Curve]]:
    """For each quantity that the study has, a curve for each treatment that has it."""
    recorded = [run.history["generation"] for t in records.started for run in t.started]
    generations = np.unique(np.concatenate([[0], *recorded]))
    found = {q: [_curve(t, q, generations) for t in records.started] for q in _RECORDED}
    if len(records.runs) > 1:
        found[SOLVED] = [_solved(t, generations) for t in records.started if t.target is not None]
    names = dict.fromkeys(name for t in records.started if t.plan for name in t.plan.task.tracked)
    for index, name in enumerate(names, start=1):
        meaning = "As measured of earlier champions. A dashed line is what random weights score."
        quantity = Quantity(f"metric-{index}", in_words(name), name, meaning)
        found[quantity] = [_tracked(treatment, name) for treatment in records.started]
    found = {q: [curve for curve in own if len(curve.generations)] for q, own in found.items()}
    return {quantity: own for quantity, own in found.items() if own}


def _aligned(columns: list[tuple[Array, Array]], generations: Array) -> tuple[Array, Array, Array]:
    """Each run's (generations, values) on one axis, where each run ends, and what runs share.

    A run's last row falls between the generations that all record, and can't stand for the rest.
    """
    values, ends = np.full((len(columns), len(generations)), np.nan), np.zeros((len(columns), 1))
    for row, (own, column) in enumerate(columns):
        values[row, np.searchsorted(generations, own)], ends[row] = column, own.max(initial=0)
    going = ends > generations
    shared = 2 * (going & ~np.isnan(values)).sum(axis=0) > going.sum(axis=0)
    return values, ends, shared | ~going.any(axis=0)


def _summed_up(treatment: Treatment, generations: Array, values: Array, shared: Array) -> Curve:
    kept = np.flatnonzero(shared & ~np.isnan(values).all(axis=0))
    if len(kept) > _POINTS:
        kept = kept[evenly_apart(generations[kept], generations[-1], _POINTS)]
    values = values[:, kept]
    runs = np.count_nonzero(~np.isnan(values), axis=0)
    return Curve(treatment, generations[kept], values, *statistics.median_band(values), runs)


def _curve(treatment: Treatment, quantity: Quantity, generations: Array) -> Curve:
    histories = [run.history for run in treatment.started]
    columns = [(history["generation"], history[quantity.column]) for history in histories]
    values, ends, shared = _aligned(columns, generations)
    if quantity.column == "best_fitness":
        within_budget = generations <= _last_generation(treatment)
        for row, run in enumerate(treatment.started):
            if run.finished:
                values[row, within_budget & (generations > ends[row])] = run.fitness
    values = 1 - values if quantity.key == "match" else values
    return _summed_up(treatment, generations, values, shared)


def _solved(treatment: Treatment, generations: Array) -> Curve:
    """Its `median` is a share of the counted runs. It has no values, and so gets no marks."""
    times = np.sort([treatment.generations_to_solve(run) for run in treatment.counted])
    end: float = max(run.status["generations"] for run in treatment.counted)
    if np.isfinite(times).all():
        end = max(end, min(generations[-1], _last_generation(treatment)))
    steps = times[np.isfinite(times)]
    x = np.unique([0, *steps, *(steps - 1).clip(min=0), *np.linspace(0, end, 20).round()])
    share, none = 100 * np.searchsorted(times, x, "right") / len(times), np.full(len(x), np.nan)
    return Curve(
        treatment, x, np.empty((0, len(x))), share, none, none, np.full(len(x), len(times))
    )


def _tracked(treatment: Treatment, name: str) -> Curve:
    key, empty = f"{name}_by_generation", (np.empty(0), np.empty(0))
    stored = [run.arrays for run in treatment.started]
    columns = [(own["generations"], own[key]) if key in own else empty for own in stored]
    generations = np.unique(np.concatenate([own for own, _ in columns]))
    values, _, shared = _aligned(columns, generations)
    controls = [run.status["metrics"].get(f"random_{name}", math.nan) for run in treatment.started]
    (control,), _, _ = statistics.median_band(np.array(controls)[:, None])
    return _summed_up(treatment, generations, values, shared)._replace(control=float(control))


def _last_generation(treatment: Treatment) -> float:
    if treatment.plan is None:
        return 0
    stop = treatment.plan.settings.stop
    generations = math.inf if stop.generations is None else stop.generations
    each: float = treatment.population
    if treatment.plan.task.noisy:
        statuses = [run.status for run in treatment.started]
        each = min(status["evaluations"] / (status["generations"] + 1) for status in statuses)
    return min(generations, (stop.evaluations or math.inf) / each - 1)


def evenly_apart(generations: Array, last: float, count: int) -> Array:
    """The places of up to `count` generations, evenly apart on an axis that ends at `last`."""
    if last > LONGEST_ON_A_LINEAR_AXIS:
        wanted = np.append(0, np.geomspace(1, last, count - 1))
    else:
        wanted = np.linspace(0, last, count)
    return np.unique(np.searchsorted(generations, wanted).clip(max=len(generations) - 1))
