"""The mutations that change a graph's shape. Each acts once on each of the given, rising rows.

A mutation that finds nothing to act on leaves that genome as it is.
"""

import numpy as np
from numpy.random import Generator

from cladon.networks.ragged import insert, keep, kept_offsets, locate, rows_of
from cladon.protocol.graph import FIRST_HIDDEN, FIRST_OUTPUT, ends, innovation
from cladon.protocol.table import Array, Table

_TRIES = 16


def add_link(
    genomes: Table, rows: Array, weights: Array, inputs: int, recurrent: bool, rng: Generator
) -> Table:
    """Link a uniform pair of unlinked nodes. A disabled link between them comes back."""
    ids, offsets = genomes["nodes.id"], genomes.offsets["nodes"]
    tried = rows.repeat(_TRIES)
    first, nodes = offsets[tried], offsets[tried + 1] - offsets[tried]
    target = ids[first + _below(nodes, rng)]
    pick = _below(nodes + inputs, rng)
    source = np.where(pick < inputs, pick, ids[first + np.maximum(pick - inputs, 0)])
    wanted = innovation(source, target)
    places, found = locate(genomes["links.innovation"], genomes.offsets["links"], tried, wanted)
    free = recurrent | (source < np.minimum(target, FIRST_OUTPUT))
    free[found] &= ~genomes["links.enabled"][places[found]]
    lucky, chosen = _first_of_each(free)
    old = found[chosen]
    genomes = _set_enabled(genomes, places[chosen[old]], True)
    new = lucky[~old]
    return with_links(genomes, rows[new], wanted[chosen[~old]], weights[new])


def remove_link(genomes: Table, rows: Array, rng: Generator) -> Table:
    _, links = _choose(genomes.offsets["links"], genomes["links.enabled"], rows, rng)
    kept = np.ones(len(genomes["links.enabled"]), np.bool_)
    kept[links] = False
    return keep(genomes, "links", kept)


def toggle_link(genomes: Table, rows: Array, rng: Generator) -> Table:
    enabled = genomes["links.enabled"]
    _, links = _choose(genomes.offsets["links"], np.ones_like(enabled), rows, rng)
    return _set_enabled(genomes, links, ~enabled[links])


def add_node(genomes: Table, rows: Array, functions: Array, taus: Array, rng: Generator) -> Table:
    """Disable a link, and lead it through a new node: in with weight 1, and out with its own."""
    able, links = _choose(genomes.offsets["links"], genomes["links.enabled"], rows, rng)
    ids = split_ids(genomes["links.innovation"][links]).ravel()
    _, taken = locate(genomes["nodes.id"], genomes.offsets["nodes"], rows[able].repeat(_TRIES), ids)
    lucky, chosen = _first_of_each((ids >= 0) & ~taken)
    able, links, ids = able[lucky], links[lucky], ids[chosen]
    source, target = ends(genomes["links.innovation"][links])
    weights = np.concatenate([np.ones(len(links)), genomes["links.weight"][links]])
    innovations = np.concatenate([innovation(source, ids), innovation(ids, target)])
    genomes = with_nodes(genomes, rows[able], ids, functions[able], taus[able])
    genomes = _set_enabled(genomes, links, False)
    return with_links(genomes, np.tile(rows[able], 2), innovations, weights)


def remove_node(genomes: Table, rows: Array, rng: Generator) -> Table:
    """Remove a hidden node and all its links."""
    ids = genomes["nodes.id"]
    able, nodes = _choose(genomes.offsets["nodes"], ids < FIRST_OUTPUT, rows, rng)
    removed = np.full(len(genomes), -1)
    removed[rows[able]] = ids[nodes]
    source, target = ends(genomes["links.innovation"])
    gone = removed[rows_of(genomes.offsets["links"])]
    genomes = keep(genomes, "links", (source != gone) & (target != gone))
    return keep(genomes, "nodes", ids != removed[rows_of(genomes.offsets["nodes"])])


def split_ids(innovations: Array) -> Array:
    """The ids of the first, second, ... node to split each link: (links, tries), -1 for no room.

    They lie in the middle half of the ids between its ends, which leaves room for some thirty
    splits within splits. A link that leads backwards keeps its one step of delay.
    """
    source, target = ends(innovations[:, None])
    high = np.minimum(target, FIRST_OUTPUT)
    low = np.where(source < high, np.maximum(source + 1, FIRST_HIDDEN), FIRST_HIDDEN)
    room = high - low
    state = innovations[:, None].astype(np.uint64)
    state = state + np.arange(1, _TRIES + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    hashed = (state >> np.uint64(8)).astype(np.int64)
    return np.where(room > 0, low + room // 4 + hashed % np.maximum(room - room // 2, 1), -1)


def with_links(genomes: Table, rows: Array, innovations: Array, weights: Array) -> Table:
    links = {
        "links.innovation": innovations,
        "links.weight": weights,
        "links.enabled": np.ones(len(rows), np.bool_),
    }
    return insert(genomes, "links.innovation", rows, links)


def with_nodes(genomes: Table, rows: Array, ids: Array, functions: Array, taus: Array) -> Table:
    nodes = {
        "nodes.id": ids,
        "nodes.function": functions,
        "nodes.bias": np.zeros(len(rows)),
        "nodes.tau": taus,
    }
    return insert(genomes, "nodes.id", rows, nodes)


def _set_enabled(genomes: Table, links: Array, value: Array | bool) -> Table:
    enabled = genomes["links.enabled"].copy()
    enabled[links] = value
    return genomes.with_columns({"links.enabled": enabled})


def _choose(offsets: Array, allowed: Array, rows: Array, rng: Generator) -> tuple[Array, Array]:
    """Which of the rows have an allowed entry, and a uniform one in each of those."""
    among = kept_offsets(offsets, allowed)
    counts = among[rows + 1] - among[rows]
    able = counts.nonzero()[0]
    return able, allowed.nonzero()[0][among[rows[able]] + _below(counts[able], rng)]


def _first_of_each(good: Array) -> tuple[Array, Array]:
    """Which runs of tries hold a good one, and the first such try in each of those."""
    tries = good.reshape(-1, _TRIES)
    lucky = np.flatnonzero(tries.any(axis=1))
    return lucky, lucky * _TRIES + tries.argmax(axis=1)[lucky]


def _below(bounds: Array, rng: Generator) -> Array:
    return (rng.random(len(bounds)) * bounds).astype(np.int64)
