"""A network's JSON as a networkx graph."""

import networkx

from cladon.protocol.champion import NetworkDocument

_AXES = ("x", "y", "z")


def to_networkx(document: NetworkDocument) -> "networkx.DiGraph[str]":
    """Attributes are plain numbers and text, as GraphML needs: a position becomes x, y, z, x3..."""
    graph: networkx.DiGraph[str] = networkx.DiGraph(
        dynamics=document.get("dynamics", "feed-forward")
    )
    for node in document["nodes"]:
        attributes = {key: value for key, value in node.items() if key not in ("id", "position")}
        for axis, value in enumerate(node.get("position", ())):
            attributes[_AXES[axis] if axis < len(_AXES) else f"x{axis}"] = value
        graph.add_node(node["id"], **attributes)
    for link in document["links"]:
        graph.add_edge(link["source"], link["target"], weight=link["weight"])
    return graph
