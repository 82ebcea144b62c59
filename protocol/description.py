"""What a coordinator needs to know about a task, which is never its code."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from cladon.protocol import limits
from cladon.protocol.images import Layer
from cladon.protocol.schema import Count, Document, Model, Name, Positive

Neurons: TypeAlias = Literal["inputs", "outputs", "both"]


class Behavior(Model):
    kind: Literal["bits", "floats"]
    length: Positive


class Description(Model):
    inputs: Annotated[Positive, Field(le=limits.INPUTS_AND_OUTPUTS)]
    outputs: Annotated[Positive, Field(le=limits.INPUTS_AND_OUTPUTS)]
    version: str = "1"
    behavior: Behavior | None = None  # None: the generic input probe stands in
    compared: Neurons = "inputs"  # the neurons on which decompositions are compared
    modules: list[list[Count]] | None = None  # the recommended decomposition of those
    defaults: dict[Name, Document] = Field(default_factory=dict)  # [encoding], [algorithm], [stop]
    layers: list[Layer] | None = None  # of an image network; inputs and outputs then count its maps
    tracked: list[Name] = []  # metrics that are also found for some earlier champions

    def span(self, neurons: Neurons | None = None) -> range:
        """Where those neurons lie among the inputs followed by the outputs."""
        total = self.inputs + self.outputs
        spans = {
            "inputs": range(self.inputs),
            "outputs": range(self.inputs, total),
            "both": range(total),
        }
        return spans[neurons or self.compared]
