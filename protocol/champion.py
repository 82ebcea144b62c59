"""A network as JSON: the form in which results carry their champion."""

from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

Dynamics: TypeAlias = Literal["feed-forward", "recurrent", "ctrnn"]

FORMAT = 1


class Node(TypedDict):
    id: str
    role: str  # "input", "hidden" or "output"
    module: int
    bias: NotRequired[float]
    activation: NotRequired[str]
    gain: NotRequired[float]
    tau: NotRequired[float]  # in a CTRNN
    position: NotRequired[list[float]]


class Link(TypedDict):
    source: str
    target: str
    weight: float


class NetworkDocument(TypedDict):
    """Inputs, then hidden neurons in evaluation order, then outputs."""

    format: int
    dynamics: NotRequired[Dynamics]  # left out for a feed-forward network
    paints_images: NotRequired[bool]  # in a file: this is an image network's CPPN
    nodes: list[Node]
    links: list[Link]
    cppn: NotRequired["NetworkDocument"]  # what painted it, under HyperNEAT


ScoredChampion: TypeAlias = tuple[float | None, NetworkDocument | None]  # its fitness first


def link_ends(network: NetworkDocument) -> list[tuple[int, int]]:
    """Each link's source and target, as places in the list of nodes."""
    number = {node["id"]: index for index, node in enumerate(network["nodes"])}
    return [(number[link["source"]], number[link["target"]]) for link in network["links"]]
