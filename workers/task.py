"""The interface between a worker and a problem."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cladon.networks.batch import Networks
from cladon.protocol.description import Description
from cladon.protocol.table import Array
from cladon.protocol.tasks import TaskSettings

Options = TypeVar("Options", bound=TaskSettings)


@dataclass(frozen=True, slots=True)
class Scores:
    fitness: Array  # (networks,); NaN where an evaluation failed
    behavior: Array | None = None  # (networks, length) of bools or floats, as described
    error: str | None = None  # why the first failure failed


@dataclass(frozen=True, slots=True)
class Findings:
    """What is stored about a champion, beside its network."""

    metrics: dict[str, float] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)


class Task(ABC, Generic[Options]):
    """A problem, set up once in each worker process for each run.

    A network's scores depend only on that network, its seed and the arguments given here: never
    on the batch that it came in, nor on what was evaluated before.
    """

    def __init__(self, settings: Options, seed: int, device: str) -> None:
        """`seed` is the replicate's, and the same in every treatment."""
        self.settings, self.seed, self.device = settings, seed, device

    def describe(self) -> Description:
        description = self.settings.describe()
        if description is None:
            raise NotImplementedError(f"{type(self).__name__} must define describe().")
        return description

    @abstractmethod
    def evaluate(self, networks: Networks, seeds: Array) -> Scores:
        """Score a batch. `seeds` has one for each network, for any chance in its trial."""

    def finalize(self, champion: Networks, seed: int) -> Findings:
        """Take a closer look at a run's champion, which comes as a batch of one."""
        return Findings()
