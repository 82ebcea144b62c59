"""Checking a network's JSON, which may come from any file. `champion.py` gives its form."""

from typing import Annotated, Literal, Self, cast

from pydantic import ConfigDict, Field, model_validator

from cladon.protocol import limits
from cladon.protocol.champion import FORMAT, Dynamics, NetworkDocument
from cladon.protocol.encodings import Function
from cladon.protocol.errors import show
from cladon.protocol.schema import Count, Model, Name, problem
from cladon.protocol.substrate import ROLES, Role

# With bounded activations, these keep every sum finite even in float32.
Number = Annotated[float, Field(ge=-1e9, le=1e9)]


class CheckedNode(Model):
    id: Name
    role: Role
    module: Count = 0
    bias: Number = 0
    activation: Function = "tanh"
    gain: Number = 1
    tau: Annotated[float, Field(ge=1, le=1e9)] = 1
    position: Annotated[list[Number], Field(max_length=limits.SUBSTRATE_AXES)] | None = None


class CheckedLink(Model):
    source: Name
    target: Name
    weight: Number


class CheckedNetwork(Model):
    model_config = ConfigDict(extra="ignore")

    format: Literal[1]
    dynamics: Dynamics = "feed-forward"
    nodes: Annotated[list[CheckedNode], Field(max_length=limits.GENES_IN_A_GENOME)]
    links: Annotated[list[CheckedLink], Field(max_length=limits.GENES_IN_A_GENOME)]
    paints_images: bool = False
    cppn: "CheckedNetwork | None" = None

    def count(self, role: Role) -> int:
        return sum(node.role == role for node in self.nodes)

    def document(self) -> NetworkDocument:
        document = self.model_dump(exclude_unset=True, exclude_none=True, exclude={"cppn"})
        for node in document["nodes"]:
            node.setdefault("module", 0)
        if self.cppn:
            document["cppn"] = self.cppn.document()
        return cast(NetworkDocument, document | {"format": FORMAT})

    @model_validator(mode="after")
    def _check_graph(self) -> Self:
        roles = [ROLES.index(node.role) for node in self.nodes]
        if roles != sorted(roles) or not (self.count("input") and self.count("output")):
            raise problem("nodes", "must list inputs, then any hidden neurons, then outputs.")
        number = {node.id: index for index, node in enumerate(self.nodes)}
        if len(number) < len(self.nodes):
            raise problem("nodes", "has an id twice: give each neuron its own.")
        if len({len(node.position) for node in self.nodes if node.position is not None}) > 1:
            raise problem("nodes", "has positions of different lengths.")
        seen = set()
        for index, link in enumerate(self.links):
            key, ends = f"links[{index}]", (link.source, link.target)
            for end in ends:
                if end not in number:
                    raise problem(key, f"names {show(end)}, which is not a node.")
            if self.nodes[number[link.target]].role == "input":
                raise problem(key, "ends at an input.")
            if self.dynamics == "feed-forward" and number[link.source] >= number[link.target]:
                raise problem(key, 'leads backwards. Reorder the nodes, or set "dynamics".')
            if ends in seen:
                raise problem(key, "repeats an earlier link: keep one.")
            seen.add(ends)
        return self
