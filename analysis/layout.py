"""Where to draw a network's neurons (Clune et al. 2013)."""

from typing import NamedTuple

import numpy as np

from cladon.analysis.wording import counted
from cladon.protocol.champion import NetworkDocument, link_ends
from cladon.protocol.table import Array

_SPREADING_ROUNDS = 200
_MOST_NEURONS, _MOST_LINKS = 500, 5_000


class Drawing(NamedTuple):
    places: Array  # (nodes, 2)
    modules: Array  # (nodes,)
    ends: Array  # (links, 2), as places in those
    weights: Array  # (links,)
    widths: Array  # (links,), in points


def drawing(network: NetworkDocument) -> Drawing | None:
    """None for a network too large to make out."""
    nodes, links = network["nodes"], network["links"]
    if len(nodes) > _MOST_NEURONS or len(links) > _MOST_LINKS:
        return None
    weights = np.array([link["weight"] for link in links])
    crowding = min(1, np.sqrt(80 / max(1, len(links))))
    return Drawing(
        lay_out(network),
        np.array([node["module"] for node in nodes]),
        np.array(link_ends(network), int).reshape(-1, 2),
        weights,
        (0.4 + 1.6 * abs(weights) / abs(weights).max(initial=1e-12)) * crowding,
    )


def size_in_words(network: NetworkDocument) -> str:
    return f"{counted(len(network['nodes']), 'neuron')}, {counted(len(network['links']), 'link')}"


def lay_out(network: NetworkDocument) -> Array:
    """(nodes, 2) in the unit square, with inputs at the bottom and outputs at the top.

    Hidden neurons go where the summed squared link length is least, and are then moved apart
    just enough to be seen. In a feed-forward network they keep to rows, so that links lead up.
    """
    links = link_ends(network)
    roles = np.array([node["role"] for node in network["nodes"]])
    hidden = roles == "hidden"
    places = np.zeros((len(roles), 2))
    places[roles == "output", 1] = 1
    for role in ("input", "output"):
        count = np.count_nonzero(roles == role)
        places[roles == role, 0] = (np.arange(count) + 0.5) / count
    if not hidden.any():
        return places
    places[hidden] = _least_squares(links, hidden, places)
    if "dynamics" in network:
        places[hidden] = _spread(places[hidden])
        return places
    height = _links_to_output(links, len(roles))
    rows = height[hidden].max() + 1
    for row in np.unique(height[hidden]):
        members = hidden & (height == row)
        places[members] = np.column_stack(
            np.broadcast_arrays(_space_out(places[members, 0]), 1 - row / rows)
        )
    return places


def _least_squares(links: list[tuple[int, int]], free: Array, places: Array) -> Array:
    """At the optimum each free neuron is at the mean of its neighbours: a Laplacian system."""
    laplacian = np.zeros((len(places), len(places)))
    sources, targets = np.array(links, int).reshape(-1, 2).T
    np.subtract.at(laplacian, (sources, targets), 1)
    laplacian += laplacian.T
    laplacian -= np.diag(laplacian.sum(axis=1))
    pull = -laplacian[np.ix_(free, ~free)] @ places[~free]
    return np.asarray(np.linalg.lstsq(laplacian[np.ix_(free, free)], pull)[0])


def _links_to_output(links: list[tuple[int, int]], count: int) -> Array:
    """The longest path onward from each neuron, which are in evaluation order."""
    height = np.zeros(count, np.int64)
    for source, target in sorted(links, reverse=True):
        height[source] = max(height[source], height[target] + 1)
    return height


def _space_out(xs: Array) -> Array:
    """The nearest places, in the same order, that keep a gap between neighbours."""
    order, gap = np.argsort(xs, kind="stable"), min(0.085, 1 / len(xs))
    steps = gap * np.arange(len(xs))
    blocks: list[list[float]] = []  # neighbours that touch move as one, to their mean
    for x in xs[order] - steps:
        blocks.append([x])
        while len(blocks) > 1 and np.mean(blocks[-2]) > np.mean(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]
    starts = np.concatenate([np.full(len(block), np.mean(block)) for block in blocks])
    spaced = np.empty(len(xs))
    spaced[order] = starts.clip(gap / 2, 1 - gap / 2 - steps[-1]) + steps
    return spaced


def _spread(places: Array) -> Array:
    count = len(places)
    gap, turn = min(0.11, 0.7 / np.sqrt(count)), np.arange(count)
    places += 1e-3 * np.column_stack([np.cos(turn), np.sin(turn)])  # parts equal places
    for _ in range(_SPREADING_ROUNDS):
        apart = places[:, None] - places
        distance = np.linalg.norm(apart, axis=2, keepdims=True)
        push = apart / (distance + 1e-9) * (gap - distance).clip(min=0)
        places[:] = (places + push.sum(axis=1) / 4).clip([0.02, 0.12], [0.98, 0.88])
    return places
