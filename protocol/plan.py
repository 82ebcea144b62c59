"""Everything that decides one run, and the results that follow from it."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cladon.protocol.description import Behavior, Description
from cladon.protocol.experiment import Settings
from cladon.protocol.objectives import Measure
from cladon.protocol.schema import Count, Model


class Column(NamedTuple):
    dtype: type[np.generic]
    shape: tuple[int, ...] = ()  # of one row


class Plan(Model):
    settings: Settings
    task: Description
    seed: Count

    @cached_property
    def behavior(self) -> Behavior:
        return self.task.vector

    @cached_property
    def needs(self) -> frozenset[Measure]:
        """What is measured of every individual. A task's own behaviour vector comes for free."""
        needs = {need for objective in self.settings.objectives for need in objective.needed}
        return frozenset(needs | {"behavior"} if self.task.behavior else needs)

    @cached_property
    def sampled(self) -> frozenset[Measure]:
        """What only the statistics need, and so is measured on a sample now and then."""
        wanted: frozenset[Measure] = frozenset(("modules", "behavior"))
        return wanted - self.needs - (set() if self.task.has_behavior else {"behavior"})

    @cached_property
    def result_columns(self) -> dict[str, Column]:
        """What a worker returns for an evaluation. A fitness of NaN marks a failure."""
        columns = {"fitness": Column(np.float64)} | self._columns(self.needs)
        if self.task.objectives:
            columns["objectives"] = Column(np.float64, (len(self.task.objectives),))
        return columns

    @cached_property
    def sampled_columns(self) -> dict[str, Column]:
        """What a worker returns for a genome that it only measures."""
        return self._columns(self.sampled)

    def columns_of(self, kind: str) -> dict[str, Column]:
        return self.result_columns if kind == "evaluate" else self.sampled_columns

    @cached_property
    def result_bytes(self) -> int:
        """The most that comes back for one genome."""
        columns = (self.result_columns | self.sampled_columns).values()
        return sum(np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in columns)

    def _columns(self, measures: Collection[Measure]) -> dict[str, Column]:
        columns = {"id": Column(np.int64)}
        if "modules" in measures:
            columns["q"] = Column(np.float64)
            columns["modules"] = Column(np.int16, (self.task.inputs + self.task.outputs,))
        if "behavior" in measures:
            length = self.behavior.length
            bits = self.behavior.kind == "bits"
            columns["behavior"] = (
                Column(np.uint8, (self.behavior.nbytes,)) if bits else Column(np.float64, (length,))
            )
        if "cost" in measures:
            columns["cost"] = Column(np.float64)
        return columns


def replicate_seed(seed: int, replicate: int) -> int:
    """Hashed, so that studies with neighbouring seeds share no runs."""
    state = np.random.SeedSequence([replicate, seed]).generate_state(1, np.uint64)
    return int(state[0]) >> 11
