"""What is maximised beside fitness. Each objective scores a whole population at once."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from cladon.protocol.objectives import OtherObjective
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.server.evolution.objectives.behavior import behavioral_diversity
from cladon.server.evolution.objectives.structure import (
    connection_cost,
    modular_diversity,
    q_modularity,
    user_modularity,
)

# Each takes (its settings, the plan, the valid individuals, a random generator).
OBJECTIVES: dict[str, Callable[..., Array]] = {
    "user-modularity": user_modularity,
    "q-modularity": q_modularity,
    "modular-diversity": modular_diversity,
    "behavioral-diversity": behavioral_diversity,
    "connection-cost": connection_cost,
}


def score(plan: Plan, individuals: Table, rng: Generator) -> Array:
    """(individuals, 1 + objectives), fitness first. One that failed has -inf throughout."""
    valid = ~np.isnan(individuals["fitness"])
    rows = slice(None) if valid.all() else np.flatnonzero(valid)
    results = Table({name: individuals[name][rows] for name in plan.result_columns})
    scores = np.full((len(individuals), 1 + len(plan.settings.objectives)), -np.inf)
    if len(results):
        scores[rows, 0] = results["fitness"]
        for column, objective in enumerate(plan.settings.objectives, start=1):
            if objective.name in plan.task.objectives:
                values = results["objectives"][:, plan.task.objectives.index(objective.name)]
            elif isinstance(objective, OtherObjective):  # a plugin may read genomes too
                whole = individuals.take(np.flatnonzero(valid))
                values = OBJECTIVES[objective.name](objective, plan, whole, rng)
            else:
                values = OBJECTIVES[objective.name](objective, plan, results, rng)
            scores[rows, column] = values
    return scores
