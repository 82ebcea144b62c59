"""From a batch of genomes to the columns that a run needs of them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.cost import connection_cost
from cladon.networks.development import development
from cladon.networks.modules.decomposition import decompose
from cladon.networks.modules.distance import renumber
from cladon.networks.probe import probe
from cladon.protocol.objectives import Measure
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.workers.task import Findings, Scores, Task


class Evaluator:
    """A task and an encoding, set up for one run."""

    def __init__(self, plan: Plan, task: Task[Any]) -> None:
        self._plan, self._task, self._develop = plan, task, development(plan)
        task.expected = plan.task

    def evaluate(self, rows: Table) -> tuple[Table, str | None]:
        """The results, and why the first failed row failed."""
        networks = self._develop(rows)
        scores = self._trial(networks, rows["seed"])
        fitness, error, repeats = scores.fitness, scores.error, self._plan.settings.task.repeats
        named = self._named(scores)
        for repeat in range(1, repeats):
            again = self._trial(networks, rows["seed"] + repeat)
            fitness, error = fitness + again.fitness, error or again.error
            named = {name: named[name] + values for name, values in self._named(again).items()}
        columns = self._measure(networks, self._plan.needs, scores.behavior)
        if named:
            columns["objectives"] = np.column_stack(list(named.values())) / repeats
        return Table({"id": rows["id"], "fitness": fitness / repeats, **columns}), error

    def measure(self, rows: Table) -> Table:
        return Table({"id": rows["id"], **self._measure(self._develop(rows), self._plan.sampled)})

    def finalize(self, champion: Table) -> Findings:
        return self._task.finalize(self._develop(champion), int(champion["seed"][0]))

    def _trial(self, networks: Networks, seeds: Array) -> Scores:
        scores, behavior = self._task.evaluate(networks, seeds), self._plan.task.behavior
        _check_shape("fitness", scores.fitness, (len(networks),))
        if behavior:
            _check_shape("behavior", scores.behavior, (len(networks), behavior.length))
        fitness = np.asarray(scores.fitness, np.float64)
        return Scores(
            fitness, scores.behavior if behavior else None, scores.error, scores.objectives
        )

    def _named(self, scores: Scores) -> dict[str, Array]:
        names = self._plan.task.objectives
        for name in names:
            _check_shape(f"objective {name}", scores.objectives.get(name), scores.fitness.shape)
        return {name: np.asarray(scores.objectives[name], np.float64) for name in names}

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


def _check_shape(name: str, values: Array | None, expected: tuple[int, ...]) -> None:
    shape = None if values is None else np.shape(values)
    if shape != expected:
        raise ValueError(f"The task's {name} must have shape {expected}, not {shape}.")
