"""Connection cost (Clune et al. 2013)."""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.compiled import kernel
from cladon.protocol.table import Array


def connection_cost(networks: Networks) -> Array:
    """The sum of squared link lengths, or the number of links where neurons have no positions."""
    if networks.positions is None:
        return np.diff(networks.link_offsets).astype(np.float64)
    return _squared_lengths(
        networks.positions, networks.link_offsets, networks.source, networks.target
    )


@kernel
def _squared_lengths(positions: Array, offsets: Array, source: Array, target: Array) -> Array:
    cost = np.zeros(len(offsets) - 1)
    for network in range(len(cost)):
        total = 0.0
        for link in range(offsets[network], offsets[network + 1]):
            for axis in range(positions.shape[1]):
                total += (positions[source[link], axis] - positions[target[link], axis]) ** 2
        cost[network] = total
    return cost
