"""The structural objectives (Ellefsen, Huizinga and Torresen 2019), and connection cost."""

import numpy as np
from numpy.random import Generator

from cladon.networks.modules.distance import distinct_rows, mean_distance, renumber
from cladon.protocol import limits
from cladon.protocol.objectives import ConnectionCost, ModularDiversity, QModularity, UserModularity
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table


def user_modularity(settings: UserModularity, plan: Plan, results: Table, rng: Generator) -> Array:
    modules = settings.modules or plan.task.modules or []
    span = plan.task.span(settings.neurons)
    listed = [span[neuron] for module in modules for neuron in module]
    reference = np.repeat(np.arange(len(modules)), [len(module) for module in modules])
    distinct, which = _distinct(results["modules"][:, listed])
    return 1 - mean_distance(reference[None], np.ones(1), distinct)[which]


def modular_diversity(
    settings: ModularDiversity, plan: Plan, results: Table, rng: Generator
) -> Array:
    """Each individual's mean distance from the whole population's decompositions."""
    span = plan.task.span(settings.neurons)
    distinct, which = _distinct(results["modules"][:, span.start : span.stop])
    compared = which
    if len(distinct) > limits.DISTINCT_DECOMPOSITIONS:
        compared = rng.choice(which, limits.DISTINCT_DECOMPOSITIONS, replace=False)
    counts = np.bincount(compared)
    present = np.flatnonzero(counts)
    return mean_distance(distinct[present], counts[present], distinct)[which]


def q_modularity(settings: QModularity, plan: Plan, results: Table, rng: Generator) -> Array:
    return results["q"]


def connection_cost(settings: ConnectionCost, plan: Plan, results: Table, rng: Generator) -> Array:
    return -results["cost"]


def _distinct(labels: Array) -> tuple[Array, Array]:
    labels = renumber(labels)
    first, which = distinct_rows(labels)
    return labels[first], which
