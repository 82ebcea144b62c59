"""What is compared at the end of runs: one number for each run."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cladon.analysis.records import Record, Records, Treatment
from cladon.analysis.wording import in_words
from cladon.protocol.table import Array


class Measure(NamedTuple):
    key: str
    label: str
    of: Callable[[Record, Treatment], float]  # NaN where it doesn't apply
    is_share: bool = False  # whether it is 0 or 1
    is_fitness: bool = False  # whether a reader holds it against the target

    def values(self, runs: Sequence[Record], treatment: Treatment) -> Array:
        values = np.array([self.of(run, treatment) for run in runs], float)
        present: Array = values[~np.isnan(values)]
        return present


def measures(records: Records) -> list[Measure]:
    """Those that some run of the study has."""
    metrics = dict.fromkeys(name for run in records.runs.values() for name in run.status["metrics"])
    candidates = [
        Measure("best_fitness", "Best fitness", lambda run, _: run.fitness, is_fitness=True),
        Measure("assured_fitness", "Assured fitness", _assured_fitness, is_fitness=True),
        Measure("solved", "Solved", _solved, is_share=True),
        time_to_solve(records),
        _statistic("champion_q", "Champion's Q"),
        Measure("matches", "Matches modules", _matches, is_share=True),
        _statistic("modular_diversity", "Modular diversity"),
        _statistic("behavioral_diversity", "Behavioural diversity"),
        *map(_metric, metrics),
    ]
    return [m for m in candidates if any(len(m.values(t.counted, t)) for t in records.started)]


def time_to_solve(records: Records) -> Measure:
    """Infinite for a run that never solved the task, which so ranks after all that did."""
    if records.alike_in_size:
        return Measure(
            "generations_to_solve", "Generations to solve", lambda r, t: t.generations_to_solve(r)
        )
    return Measure(
        "evaluations_to_solve", "Evaluations to solve", lambda r, t: t.evaluations_to_solve(r)
    )


def _assured_fitness(run: Record, _: Treatment) -> float:
    return run.assured_fitness if run.noisy else math.nan


def _solved(run: Record, treatment: Treatment) -> float:
    return math.nan if treatment.target is None else float(run.reached(treatment.target))


def _matches(run: Record, _: Treatment) -> float:
    distance = run.status["statistics"].get("champion_distance")
    return math.nan if distance is None else float(distance == 0)


def _statistic(key: str, label: str) -> Measure:
    return Measure(key, label, lambda run, _: run.status["statistics"].get(key, math.nan))


def _metric(name: str) -> Measure:
    return Measure(
        f"metric:{name}", in_words(name), lambda run, _: run.status["metrics"].get(name, math.nan)
    )
