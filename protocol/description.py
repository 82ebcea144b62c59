"""What a coordinator needs to know about a task, which is never its code."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from cladon.protocol import limits
from cladon.protocol.errors import show
from cladon.protocol.images import Layer
from cladon.protocol.schema import Count, Document, Model, Name, Positive, problem

Neurons: TypeAlias = Literal["inputs", "outputs", "both"]

PROBE_STEPS = 5
# No worker can compute the hash that 0.3.0 stored with a run, so only the audit checks that task.
_HASH_OF_OBJECTS = re.compile(r"code [0-9a-f]{12}")


class Behavior(Model):
    kind: Literal["bits", "floats"]
    length: Annotated[Positive, Field(le=limits.BEHAVIOR_LENGTH)]

    @property
    def nbytes(self) -> int:
        return -(-self.length // 8) if self.kind == "bits" else 8 * self.length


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

    @model_validator(mode="after")
    def _check_modules(self) -> Self:
        if self.modules is not None and (fault := self.fault_in(self.modules)):
            raise problem("modules", fault)
        return self

    def fault_in(self, modules: list[list[int]], neurons: Neurons | None = None) -> str | None:
        """What is wrong with that decomposition of those neurons, if anything."""
        if not (modules and all(modules)):
            return "has no neurons in a module. Give it as [[0, 1], [2, 3]]."
        count, neurons = len(self.span(neurons)), neurons or self.compared
        kind = "inputs and outputs" if neurons == "both" else neurons
        for neuron, times in Counter(n for module in modules for n in module).items():
            if neuron >= count:
                return (
                    f"names neuron {neuron}, but the task's {kind} number {count}:"
                    f" use 0 to {count - 1}."
                )
            if times > 1:
                return f"names neuron {neuron} twice: keep one."
        return None

    @property
    def probe_length(self) -> int:
        return self.inputs * PROBE_STEPS * self.outputs

    @property
    def vector(self) -> Behavior:
        """The task's own behaviour vector, or else the probe's."""
        return self.behavior or Behavior(kind="bits", length=self.probe_length)

    @property
    def has_behavior(self) -> bool:
        """Its own vector, or a probe that is within the limit."""
        return bool(self.behavior) or self.probe_length <= limits.BEHAVIOR_LENGTH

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
        now, then = self.model_dump(), run.model_dump()
        now["noisy"] |= run.noisy  # an audit may have found that out
        if _HASH_OF_OBJECTS.fullmatch(run.version):
            now["version"] = run.version
        return [
            f"{key} was {show(then[key])}, and is now {show(now[key])}"
            for key in now
            if now[key] != then[key] and key not in ("defaults", *ignoring)
        ]
