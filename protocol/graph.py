"""The graph genome, which serves as a directly evolved network and as a CPPN.

It is a table with two ragged groups. `nodes` lists every node but the inputs, by rising id.
`links` lists the links by rising innovation number.

| Column | Type | |
|---|---|---|
| nodes.id | int64 | |
| nodes.function | uint8 | an index into the function table |
| nodes.bias | float64 | |
| nodes.tau | float64 | read only when the graph is itself a CTRNN |
| links.innovation | int64 | the ids of both ends |
| links.weight | float64 | |
| links.enabled | bool | |

Ids are the evaluation order. Input i has the id i, and output i has FIRST_OUTPUT + i. A hidden
node's id is a hash of the link that it split, placed between that link's ends. So the same
mutation gets the same number in every genome, run and restart without a counter, and no mixture
of feed-forward genomes can hold a cycle.
"""

from typing import Final

from cladon.protocol.table import Array

COLUMNS: Final = (
    "nodes.id",
    "nodes.function",
    "nodes.bias",
    "nodes.tau",
    "links.innovation",
    "links.weight",
    "links.enabled",
)

LINK_BYTES: Final = 17
FIRST_HIDDEN: Final = 2**16
FIRST_OUTPUT: Final = 2**31 - 2**16


def innovation(source: Array, target: Array) -> Array:
    """Links' numbers, which sort by target and then by source."""
    numbers: Array = target << 32 | source
    return numbers


def ends(innovations: Array) -> tuple[Array, Array]:
    """The ids of the links' sources and targets."""
    return innovations & 0xFFFFFFFF, innovations >> 32
