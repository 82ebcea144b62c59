"""A run's Pareto front, as points to draw."""

from typing import NamedTuple

import numpy as np

from cladon.analysis.records import Record, Treatment
from cladon.protocol.table import Array

_MOST_POINTS = 400


class Front(NamedTuple):
    """Distinct scores, fitness first, the least fit first."""

    leading: Array  # (points, 1 + objectives), which no other dominates
    trailing: Array  # a spread of the rest


def objective_names(treatment: Treatment) -> list[str]:
    return [o.name for o in treatment.plan.settings.objectives] if treatment.plan else []


def front_of(run: Record) -> Front | None:
    """None when fitness is the only objective."""
    import moocore

    population = run.archive.population(run.id)
    if population is None or population["scores"].shape[1] < 2:
        return None
    scores = population["scores"]
    scores = np.unique(scores[np.isfinite(scores).all(axis=1)], axis=0)
    if not len(scores):
        return None
    leads = moocore.is_nondominated(scores, maximise=True)
    rest = scores[~leads]
    return Front(scores[leads], rest[:: 1 + len(rest) // _MOST_POINTS])
