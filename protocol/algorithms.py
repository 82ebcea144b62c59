"""The [algorithm] table: who breeds, who survives, and how many at a time."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from cladon.protocol import limits
from cladon.protocol.schema import Choice, Positive, problem


class AlgorithmSettings(Choice):
    table: ClassVar[str] = "algorithm"
    choices: ClassVar[dict[str, type[Choice]]] = {}

    population: Annotated[Positive, Field(ge=2, le=limits.POPULATION)] = 150

    @property
    def offspring(self) -> int:
        """How many are bred in one step."""
        return self.population

    @property
    def steps_in_flight(self) -> int | None:
        """How many steps are out at once and fold in order. None: as the workers' pace has it."""
        return 1


class NSGA2(AlgorithmSettings):
    name: Literal["nsga2"] = "nsga2"


class SteadyState(AlgorithmSettings):
    name: Literal["steady-state"] = "steady-state"
    step: Positive | None = None
    lag: Annotated[Positive, Field(le=limits.LAG)] | None = None

    @property
    def offspring(self) -> int:
        return self.step or max(1, self.population // 10)

    @property
    def steps_in_flight(self) -> int | None:
        return self.lag

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.offspring > self.population:
            raise problem("step", f"must be at most the population, {self.population}.")
        most = limits.EVALUATIONS_IN_FLIGHT // self.offspring
        if self.lag and self.lag > most:
            raise problem("lag", f"must be at most {most} with steps of {self.offspring}.")
        return self
