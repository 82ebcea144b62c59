"""The [encoding] table: how a genome spells a network."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from cladon.protocol import limits
from cladon.protocol.champion import Dynamics
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.graph import LINK_BYTES
from cladon.protocol.images import AXES
from cladon.protocol.schema import Choice, Count, Positive, Probability, problem
from cladon.protocol.substrate import Plane, Substrate

Function: TypeAlias = Literal[
    "tanh", "sigmoid", "bipolar-sigmoid", "sine", "gaussian", "ramp", "relu", "identity"
]


class EncodingSettings(Choice):
    table: ClassVar[str] = "encoding"
    choices: ClassVar[dict[str, type[Choice]]] = {}

    def check(self, task: Description, population: int) -> None:
        """Raise InputError if such networks can't serve that task."""

    def genome_bytes(self, task: Description) -> int:
        """Of the links in a first genome, where their number follows from the task."""
        return 0


Value = Annotated[float, Field(ge=-1e6, le=1e6)]
Scale = Annotated[float, Field(gt=0, le=1e6)]
Spread = Annotated[float, Field(ge=0, le=1e6)]
Values = Annotated[list[Value], Field(min_length=1, max_length=127)]


class Layered(EncodingSettings):
    """Feed-forward layers with links between neighbours only (Clune et al. 2013).

    A genome has two int8 columns. `links` has a gene for each possible link, layer by layer and
    target by target: 0 for none, or else 1 + an index into `weights`. `biases` has an index into
    `biases` for each neuron but the inputs. With `continuous`, both hold the values themselves as
    float64, anywhere between the least and the greatest listed.
    """

    name: Literal["layered"] = "layered"
    hidden: Annotated[list[Positive], Field(max_length=100)] = [8]
    continuous: bool = False
    weights: Values = [-2, -1, 1, 2]
    biases: Values = [-2, -1, 0, 1, 2]
    gain: Scale = 20
    spacing: Literal["even", "retina"] = "even"  # of the neurons in a layer
    initial_links: Annotated[list[Count], Field(min_length=2, max_length=2)] | None = None

    weight_changes: Annotated[float, Field(ge=0)] = 2
    move_link: Probability = 0.15
    change_bias: Probability = 1 / 24
    add_link: Probability = 0.2
    remove_link: Probability = 0.2
    sigma: Scale = 0.5

    @model_validator(mode="before")
    @classmethod
    def _default_to_smooth_neurons(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("continuous") is True:
            smooth = {"weights": [-8, 8], "biases": [-8, 8], "gain": 1}
            return smooth | {"weight_changes": 4, "change_bias": 0.2} | data
        return data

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

    def genome_bytes(self, task: Description) -> int:
        return self.possible_links(task) * (8 if self.continuous else 1)

    def check(self, task: Description, population: int) -> None:
        links = self.possible_links(task)
        _check_size("encoding.hidden allows", links, population, "smaller layers")
        if self.initial_links and self.initial_links[1] > links:
            raise InputError(
                f"encoding.initial_links goes up to {self.initial_links[1]}, but these layers"
                f" allow only {links} links."
            )


Functions = Annotated[list[Function], Field(min_length=1, max_length=127)]
# Below 1, a CTRNN's step overshoots, and below a half it diverges.
TimeConstants = Annotated[
    list[Annotated[float, Field(ge=1, le=1e6)]], Field(min_length=2, max_length=2)
]


class GraphSettings(EncodingSettings):
    """What the encodings with a graph genome share. `protocol/graph.py` describes the genome."""

    dynamics: Dynamics = "feed-forward"
    gain: Scale = 1
    tau: TimeConstants = [1, 6]

    functions: Functions = ["tanh"]
    output_function: Literal[Function, "any"] = "tanh"
    max_weight: Scale = 8
    initial_weight: Spread = 2
    initial_bias: Spread = 1
    initial_density: Probability = 1
    initial_nodes: Annotated[Count, Field(le=100)] = 0

    perturbation: Literal["gaussian", "polynomial"] = "gaussian"
    sigma: Scale = 0.5
    eta: Spread = 10
    redraw: Probability = 0.1
    change_weight: Probability = 0.8
    change_bias: Probability = 0.7
    change_tau: Probability = 0.1
    change_function: Probability = 0.1
    add_link: Probability = 0.3
    remove_link: Probability = 0.1
    toggle_link: Probability = 0.01
    add_node: Probability = 0.15
    remove_node: Probability = 0.05

    @model_validator(mode="after")
    def _check_tau(self) -> Self:
        if self.tau[0] > self.tau[1]:
            raise problem("tau", "must be [shortest, longest], the smaller number first.")
        return self

    @property
    def recurrent(self) -> bool:
        return self.dynamics != "feed-forward"


class Neat(GraphSettings):
    """The graph is the network (Stanley and Miikkulainen 2002)."""

    name: Literal["neat"] = "neat"

    def _first_links(self, task: Description) -> int:
        return round(task.inputs * task.outputs * self.initial_density)

    def genome_bytes(self, task: Description) -> int:
        return self._first_links(task) * LINK_BYTES

    def check(self, task: Description, population: int) -> None:
        links = self._first_links(task)
        _check_size("encoding.initial_density starts with", links, population, "a lower density")


class HyperNeat(GraphSettings):
    """The graph is a CPPN that paints links onto a substrate (Stanley et al. 2009).

    `dynamics`, `activation`, `gain`, `tau` and the scales belong to the substrate's network, and
    the other settings to the CPPN.
    """

    name: Literal["hyperneat"] = "hyperneat"
    substrate: (
        Annotated[list[Plane], Field(min_length=1, max_length=limits.SUBSTRATE_PLANES)] | None
    ) = None
    multi_spatial: bool = True
    locality: list[Count] = []
    activation: Function = "tanh"
    weight_scale: Scale = 2
    bias_scale: Spread = 2

    functions: Functions = ["sine", "bipolar-sigmoid", "gaussian", "ramp"]
    output_function: Literal[Function, "any"] = "any"
    max_weight: Scale = 3
    initial_weight: Spread = 3
    initial_bias: Spread = 0

    perturbation: Literal["gaussian", "polynomial"] = "polynomial"
    redraw: Probability = 0
    change_weight: Probability = 0.1
    change_bias: Probability = 0
    add_link: Probability = 0.09
    remove_link: Probability = 0.08
    toggle_link: Probability = 0
    add_node: Probability = 0.05
    remove_node: Probability = 0.04

    @model_validator(mode="after")
    def _check_substrate(self) -> Self:
        try:
            if self.substrate:
                Substrate(self.substrate).check()
        except InputError as error:
            raise problem("substrate", str(error)) from None
        return self

    def substrate_for(self, task: Description) -> Substrate:
        if self.substrate:
            return Substrate(self.substrate)
        return Substrate.generate(task, self.recurrent)

    def check(self, task: Description, population: int) -> None:
        if task.layers:
            axes = AXES
            for key in ("substrate", "dynamics", "activation", "gain"):
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise InputError(f"encoding.{key} is fixed by task.substrate: leave it out.")
        else:
            substrate = self.substrate_for(task)
            substrate.check_against(task, self.recurrent)
            links, axes = substrate.possible_links, substrate.axes
            _check_size("encoding.substrate allows", links, population, "smaller planes")
        if max(self.locality, default=0) >= axes:
            raise InputError(
                f"encoding.locality names axis {max(self.locality)}, but the substrate has"
                f" {axes}: use 0 to {axes - 1}."
            )


def _check_size(cause: str, links: int, population: int, remedy: str) -> None:
    if links > limits.GENES_IN_A_GENOME or links * population > limits.GENES_IN_A_POPULATION:
        raise InputError(
            f"{cause} {links:,} links in each of {population:,} networks. The limits are"
            f" {limits.GENES_IN_A_GENOME:,} in one and {limits.GENES_IN_A_POPULATION:,} in all:"
            f" use {remedy} or fewer networks."
        )
