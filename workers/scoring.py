"""Calling a task's `score` on each network of a batch, or on a champion."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.network import Network, each_network
from cladon.protocol.errors import InputError
from cladon.protocol.options import takes_rng
from cladon.protocol.table import Array
from cladon.workers.clock import clock
from cladon.workers.devices import device_fault
from cladon.workers.forks import exit_if_child
from cladon.workers.generators import seed_globals
from cladon.workers.returns import BadResultError, behavior_vector, check_alike, number, real_number
from cladon.workers.task import Result, Scores, Task
from cladon.workers.tracebacks import explain


def score_each(task: Task[Any], networks: Networks, seeds: Array) -> Scores:
    """One network's failure is its own. Before a run's description exists, the first sets it."""
    score, count, expected = _scorer(task), len(networks), task.expected
    names = expected.objectives if expected else None
    length = (expected.behavior.length if expected.behavior else 0) if expected else None
    objectives: dict[str, Array] = {}
    fitness, behavior, error = np.full(count, np.nan), None, None
    for row, (network, seed) in enumerate(zip(each_network(networks), seeds.tolist(), strict=True)):
        clock.start(clock.limit, row)
        try:
            result = score(network, seed)
            if not isinstance(result, Result):
                if not (names or length):
                    fitness[row] = number(result, "fitness")
                    continue
                result = Result(result)
            own = number(result.fitness, "fitness")
            if not isinstance(result.objectives, Mapping):
                raise BadResultError(
                    'The task\'s objectives must be a dict, as {"thrift": -energy}.'
                )
            if not expected:  # in the trial, rather than when the whole budget is spent
                for name, metric in result.metrics.items():
                    real_number(metric, f"metric {name}")
            values = {name: number(value, name) for name, value in result.objectives.items()}
            vector = behavior_vector(result.behavior)
            check_alike(values, vector, expected)
            fitness[row] = own
        except (Exception, SystemExit) as failure:
            if device_fault(failure):
                raise
            error = error or explain(failure)
            continue
        for name, value in values.items():
            objectives.setdefault(name, np.zeros(count))[row] = value
        if len(vector):
            if behavior is None:
                behavior = np.zeros((count, len(vector)), float if expected else vector.dtype)
            behavior[row] = vector
    if behavior is None and length:
        behavior = np.zeros((count, length))
    return Scores(fitness, behavior, error, {n: np.zeros(count) for n in names or ()} | objectives)


def champion_metrics(task: Task[Any], champion: Networks, seed: int) -> dict[str, float]:
    """Its metrics and named objectives: means over its repeats, or over fresh seeds if noisy."""
    score, settings = _scorer(task), task.settings
    seeds = [seed + repeat for repeat in range(settings.repeats)]
    if task.expected and task.expected.noisy:
        seeds = fresh_seeds(seed, settings.confirmations)
    found: dict[str, list[float]] = {}
    for each in seeds:
        try:
            with clock.interrupting():
                result = score(Network(champion), each)
        except Exception:
            continue  # the run has counted and shown such failures already
        if not isinstance(result, Result):
            break
        for name, value in {**result.objectives, **result.metrics}.items():
            with contextlib.suppress(BadResultError):  # no reason to fail a run at its end
                real = real_number(value, name)
                found.setdefault(str(name), []).append(real)
    return {name: float(np.mean(values)) for name, values in found.items()}


def fresh_seeds(seed: int, count: int) -> list[int]:
    """For a last look at a champion. Evolution has met none of them."""
    seeds: list[int] = np.random.default_rng([seed, 1]).integers(0, 2**53, count).tolist()
    return seeds


def _scorer(task: Task[Any]) -> Callable[[Network, int], Any]:
    if not hasattr(task, "score"):
        raise InputError(f"{task.task_name} must define score(net) or evaluate(networks, seeds).")
    score, wants_rng = task.score, takes_rng(task.score)
    # Seeding takes as long as a quick evaluation, so it is done only where it may matter.
    seeding = task.uses_global_generators or not task.expected or task.expected.noisy

    def seeded(network: Network, seed: int) -> Any:
        if seeding:
            seed_globals(seed)
        try:
            return score(network, rng=np.random.default_rng(seed)) if wants_rng else score(network)
        finally:
            exit_if_child()

    return seeded
