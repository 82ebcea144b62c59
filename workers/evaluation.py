"""From a batch of genomes to the columns that a run needs of them."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.cost import connection_cost
from cladon.networks.development import development
from cladon.networks.modules.decomposition import decompose
from cladon.networks.modules.distance import renumber
from cladon.networks.probe import probe
from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.protocol.objectives import Measure
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.workers.clock import clock
from cladon.workers.forks import exit_if_child
from cladon.workers.generators import global_states, seed_globals, seed_new_generators
from cladon.workers.returns import real_array
from cladon.workers.task import Findings, Scores, Task


class Evaluator:
    """A task and an encoding, set up for one run."""

    def __init__(self, plan: Plan, task: Task[Any]) -> None:
        self._plan, self.task, self._develop = plan, task, development(plan)
        self.canary: Table | None = None  # a row that has succeeded here
        self._by_batch = type(task).evaluate is not Task.evaluate
        task.expected = plan.task

    def evaluate(self, rows: Table) -> tuple[Table, str | None]:
        """The results, and why the first failed row failed."""
        return self._evaluate(self._develop(rows), rows)

    def succeeds(self, rows: Table) -> bool:
        try:
            return not np.isnan(self.evaluate(rows)[0]["fitness"]).any()
        except (Exception, SystemExit):
            return False

    def nudged(self, rows: Table, share: float) -> tuple[Table, str | None]:
        """The results with every weight off by that share, as rounding might leave them."""
        genes = {name: rows[name] for name in rows if "." in name and rows[name].dtype.kind == "f"}
        networks = self._develop(rows.with_columns({n: g * (1 + share) for n, g in genes.items()}))
        weight = networks.weight * (1 + share)
        return self._evaluate(replace(networks, weight=weight, binary=False), rows)

    def _evaluate(self, networks: Networks, rows: Table) -> tuple[Table, str | None]:
        scores = self._trial(networks, rows["seed"])
        fitness, error, repeats = scores.fitness, scores.error, self._plan.settings.task.repeats
        named = self._named(scores)
        for repeat in range(1, repeats):
            again = self._trial(networks, rows["seed"] + repeat)
            fitness, error = fitness + again.fitness, error or again.error
            named = {name: named[name] + values for name, values in self._named(again).items()}
        clock.stop()
        if scores.behavior is not None and scores.behavior.dtype != bool:
            fitness = np.where(np.isnan(scores.behavior).any(axis=1), np.nan, fitness)
        columns = self._measure(networks, self._plan.needs, scores.behavior)
        if named:
            columns["objectives"] = np.column_stack(list(named.values())) / repeats
        return Table({"id": rows["id"], "fitness": fitness / repeats, **columns}), error

    def measure(self, rows: Table) -> Table:
        return Table({"id": rows["id"], **self._measure(self._develop(rows), self._plan.sampled)})

    def finalize(self, champion: Table) -> Findings:
        return self.task.finalize(self._develop(champion), int(champion["seed"][0]))

    def _trial(self, networks: Networks, seeds: Array) -> Scores:
        """A task that turns out to use the global generators has them seeded for each network."""
        task, noisy = self.task, self._plan.task.noisy
        seeded_already = noisy and not self._by_batch  # by `score_each`
        # Such a task may draw for no score's sake, and it would lose its batches for nothing.
        left_to_the_audit = self._by_batch and not noisy
        if not (seeded_already or left_to_the_audit or task.uses_global_generators):
            before = global_states()
            scores = self._scores(networks, seeds)
            if global_states() == before:
                return scores
            task.uses_global_generators = True
        if not (self._by_batch and task.uses_global_generators):
            return self._scores(networks, seeds)
        each = []
        for row, seed in enumerate(seeds.tolist()):
            seed_globals(seed)
            each.append(self._scores(networks.one(row), seeds[row : row + 1]))
        return _joined(each)

    def _scores(self, networks: Networks, seeds: Array) -> Scores:
        # A batch is meant to be short. One that isn't is only split, so no row is wronged.
        clock.start(clock.limit + 4 * limits.BATCH_SECONDS * (len(networks) > 1))
        scores, behavior = checked_scores(self.task, networks, seeds), self._plan.task.behavior
        if behavior:
            _check_shape("behavior", scores.behavior, (len(networks), behavior.length))
        return scores if behavior or scores.behavior is None else replace(scores, behavior=None)

    def _named(self, scores: Scores) -> dict[str, Array]:
        names = self._plan.task.objectives
        for name in names:
            _check_shape(f"objective {name}", scores.objectives.get(name), scores.fitness.shape)
        return {name: scores.objectives[name].astype(np.float64, copy=False) for name in names}

    def _measure(
        self, networks: Networks, measures: Collection[Measure], behavior: Array | None = None
    ) -> dict[str, Array]:
        columns = {}
        if "modules" in measures:
            columns["q"], module = decompose(networks)
            offsets = networks.neuron_offsets[:, None]
            inputs = module[offsets[:-1] + np.arange(networks.inputs)]
            outputs = module[offsets[1:] + np.arange(-networks.outputs, 0)]
            columns["modules"] = renumber(np.hstack([inputs, outputs])).astype(np.int16)
        if "behavior" in measures:
            behavior = probe(networks) if behavior is None else behavior
            if self._plan.behavior.kind == "bits":
                columns["behavior"] = np.packbits(np.asarray(behavior, bool), axis=1)
            else:
                columns["behavior"] = np.asarray(behavior, np.float64)
        if "cost" in measures:
            columns["cost"] = connection_cost(networks)
        return columns


def checked_scores(task: Task[Any], networks: Networks, seeds: Array) -> Scores:
    """The task's `evaluate`, with its results as arrays of real numbers."""
    seed_new_generators(True)
    try:
        scores = task.evaluate(networks, seeds)
    finally:
        seed_new_generators(False)
        exit_if_child()
    if not isinstance(scores, Scores):
        raise InputError(f"evaluate must return cladon.Scores, not {type(scores).__name__}.")
    fitness = real_array(scores.fitness, "fitness").astype(np.float64, copy=False)
    _check_shape("fitness", fitness, (len(networks),))
    behavior = None if scores.behavior is None else real_array(scores.behavior, "behavior")
    objectives = {name: real_array(values, name) for name, values in scores.objectives.items()}
    return Scores(fitness, behavior, scores.error, objectives)


def _joined(parts: list[Scores]) -> Scores:
    behaviors = [part.behavior for part in parts if part.behavior is not None]
    return Scores(
        np.concatenate([part.fitness for part in parts]),
        np.concatenate(behaviors) if behaviors else None,
        next((part.error for part in parts if part.error), None),
        {n: np.concatenate([part.objectives[n] for part in parts]) for n in parts[0].objectives},
    )


def _check_shape(name: str, values: Array | None, expected: tuple[int, ...]) -> None:
    shape = None if values is None else np.shape(values)
    if shape != expected:
        raise ValueError(f"The task's {name} must have shape {expected}, not {shape}.")
