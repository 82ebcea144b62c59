"""Crossing graph genomes by innovation number (Stanley and Miikkulainen 2002)."""

import numpy as np
from numpy.random import Generator

from cladon.networks.ragged import locate, rows_of
from cladon.protocol.table import Array, Table

STAYS_DISABLED = 0.75  # the chance, for a link that either parent has disabled


def cross(genomes: Table, fitter: Array, mates: Array, rng: Generator) -> Table:
    """A child for each pair of rows: the fitter one's genes, with matching ones from either.

    A row that is paired with itself is copied as it is.
    """
    children = genomes.take(fitter)
    crossed = fitter != mates
    changed = {}
    for key, values in (
        ("nodes.id", ("nodes.function", "nodes.bias", "nodes.tau")),
        ("links.innovation", ("links.weight",)),
    ):
        own, theirs = _matching(children, genomes, key, mates, crossed)
        inherited = rng.random(len(own)) < 0.5
        for name in values:
            changed[name] = children[name].copy()
            changed[name][own[inherited]] = genomes[name][theirs[inherited]]
    changed["links.enabled"] = enabled = children["links.enabled"].copy()
    disputed = own[~(enabled[own] & genomes["links.enabled"][theirs])]
    enabled[disputed] = rng.random(len(disputed)) >= STAYS_DISABLED
    return children.with_columns(changed)


def _matching(
    children: Table, genomes: Table, key: str, mates: Array, crossed: Array
) -> tuple[Array, Array]:
    """The entries of the crossed children that their mates have too, and the mates' own."""
    group = key.partition(".")[0]
    rows = rows_of(children.offsets[group])
    own = np.flatnonzero(crossed[rows])
    theirs, found = locate(
        genomes[key], genomes.offsets[group], mates[rows[own]], children[key][own]
    )
    return own[found], theirs[found]
