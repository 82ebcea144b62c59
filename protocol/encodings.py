"""The [encoding] table: how a genome spells a network."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.schema import Choice, Count, Positive, Probability, problem


class EncodingSettings(Choice):
    table: ClassVar[str] = "encoding"
    choices: ClassVar[dict[str, type[Choice]]] = {}

    def check(self, task: Description, population: int) -> None:
        """Raise InputError if such networks can't serve that task."""


Value = Annotated[float, Field(ge=-1e6, le=1e6)]
Values = Annotated[list[Value], Field(min_length=1, max_length=127)]


class Layered(EncodingSettings):
    """Feed-forward layers with links between neighbours only (Clune et al. 2013).

    A genome has two int8 columns. `links` has a gene for each possible link, layer by layer and
    target by target: 0 for none, or else 1 + an index into `weights`. `biases` has an index into
    `biases` for each neuron but the inputs.
    """

    name: Literal["layered"] = "layered"
    hidden: Annotated[list[Positive], Field(max_length=100)] = [8]
    weights: Values = [-2, -1, 1, 2]
    biases: Values = [-2, -1, 0, 1, 2]
    gain: Annotated[float, Field(gt=0, le=1e6)] = 20
    initial_links: Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None

    weight_changes: Annotated[float, Field(ge=0)] = 2
    move_link: Probability = 0.15
    change_bias: Probability = 1 / 24
    add_link: Probability = 0.2
    remove_link: Probability = 0.2

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if any(low >= high for low, high in pairwise(self.weights)) or 0 in self.weights:
            raise problem("weights", "must rise from left to right, without 0, as [-2, -1, 1, 2].")
        if self.initial_links and self.initial_links[0] > self.initial_links[1]:
            raise problem("initial_links", "must be [fewest, most], the smaller number first.")
        return self

    def layers(self, task: Description) -> list[int]:
        return [task.inputs, *self.hidden, task.outputs]

    def possible_links(self, task: Description) -> int:
        return sum(below * above for below, above in pairwise(self.layers(task)))

    def check(self, task: Description, population: int) -> None:
        links = self.possible_links(task)
        if links > limits.GENES_IN_A_GENOME or links * population > limits.GENES_IN_A_POPULATION:
            raise InputError(
                f"encoding.hidden allows {links:,} links in each of {population:,} networks. The"
                f" limits are {limits.GENES_IN_A_GENOME:,} in one and"
                f" {limits.GENES_IN_A_POPULATION:,} in all: use smaller layers or fewer networks."
            )
        if self.initial_links and self.initial_links[1] > links:
            raise InputError(
                f"encoding.initial_links goes up to {self.initial_links[1]}, but these layers"
                f" allow only {links} links."
            )
