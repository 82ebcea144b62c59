"""The [algorithm] table: who breeds, who survives, and how many at a time."""

import math
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from cladon.protocol import limits
from cladon.protocol.encodings import EncodingSettings, GraphSettings
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.schema import Choice, Name, Positive, Probability, problem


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

    def check(self, objectives: Sequence[Choice], encoding: EncodingSettings | None) -> None:
        """Raise InputError if it can't work with these. The encoding may not be known yet."""

    def check_known(self) -> None:
        """Raise InputError unless this process could run it. A client needn't be able to."""

    @classmethod
    def unregistered(cls, name: str) -> type["OtherAlgorithm"]:
        return OtherAlgorithm


class OtherAlgorithm(AlgorithmSettings):
    """A plugin's, whose options are the further keys."""

    model_config = ConfigDict(extra="allow")

    name: Name

    def check_known(self) -> None:
        raise InputError(
            f"algorithm.name can't be {show(self.name)}. {suggest(self.name, self.choices)}"
            " For a plugin's algorithm, add --plugin MODULE."
        )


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


class NeatAlgorithm(AlgorithmSettings):
    """Speciation and crossover (Stanley and Miikkulainen 2002), for the graph encodings."""

    name: Literal["neat"] = "neat"
    species: Annotated[Positive, Field(le=limits.SPECIES)] | None = None
    weight_coefficient: Annotated[float, Field(ge=0, le=1e6)] = 0.4
    survival: Annotated[float, Field(gt=0, le=1)] = 0.2
    crossover: Probability = 0.75
    interspecies: Probability = 0.001
    stagnation: Positive = 15
    elitism: Positive = 1

    @property
    def target_species(self) -> int:
        return self.species or math.isqrt(self.population)

    @model_validator(mode="after")
    def _check_species(self) -> Self:
        if 2 * self.target_species > self.population:
            raise problem(
                "species", f"must be at most {self.population // 2}, half the population."
            )
        return self

    def check(self, objectives: Sequence[Choice], encoding: EncodingSettings | None) -> None:
        if objectives:
            raise InputError(
                f'algorithm.name = "neat" ranks by fitness alone, but objectives asks for'
                f' {objectives[0].name}. Set algorithm.name = "nsga2", or leave objectives out.'
            )
        if encoding and not isinstance(encoding, GraphSettings):
            raise InputError(
                f'algorithm.name = "neat" crosses genomes by innovation number, and the'
                f' {encoding.name} encoding has none. Set encoding.name = "neat" or "hyperneat",'
                ' or algorithm.name = "nsga2".'
            )
