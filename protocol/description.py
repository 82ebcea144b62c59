"""What a coordinator needs to know about a task, which is never its code."""

from collections.abc import Collection
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from cladon.protocol import limits
from cladon.protocol.images import Layer
from cladon.protocol.schema import Count, Document, Model, Name, Positive, show

Neurons: TypeAlias = Literal["inputs", "outputs", "both"]


class Behavior(Model):
    kind: Literal["bits", "floats"]
    length: Annotated[Positive, Field(le=limits.BEHAVIOR_LENGTH)]


class Description(Model):
    inputs: Annotated[Positive, Field(le=limits.INPUTS_AND_OUTPUTS)]
    outputs: Annotated[Positive, Field(le=limits.INPUTS_AND_OUTPUTS)]
    version: str = "1"
    noisy: bool = False  # whether a network's scores depend on its seed
    objectives: Annotated[list[Name], Field(max_length=limits.OBJECTIVES)] = []  # its own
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

    def differences(self, run: "Description", ignoring: Collection[str] = ()) -> list[str]:
        """How this task differs from the one that a run began with. Defaults don't count."""
        now, then = (d.model_dump(exclude={"defaults", *ignoring}) for d in (self, run))
        return [
            f"{key} was {show(then[key])}, and is now {show(now[key])}"
            for key in now
            if now[key] != then[key]
        ]
