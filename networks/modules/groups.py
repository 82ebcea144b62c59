"""Groups of nodes that wait to be split, and the exact bookkeeping of a split.

A group owns a run of `members`, in ascending order, and a run of `links`: those inside it, as
places among its members. Both arrays have two halves. A split reads one half and writes its
two parts over the same run of the other.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cladon.networks.compiled import kernel_part, kernel_view, signed, unsigned
from cladon.protocol.table import Array

Record: TypeAlias = Any

GAIN_DENOMINATOR = 100_000  # a split must raise Q by more than one part in this
NONE = -1

GRAPH = np.dtype(
    [
        ("links", np.int64),  # m
        ("gain", np.int64),  # Q m^2, which is an integer
        ("scale", np.float64),  # 1 / the largest degree: brings eigenvalues within [-2, 2]
    ]
)
MEMBER = np.dtype([(name, np.uint32) for name in ("node", "out_degree", "in_degree")])
# Only B + B^T matters, so a link keeps no direction.
LINK = np.dtype([("high", np.uint32), ("low", np.uint32)])
GROUP = np.dtype(
    [(name, np.uint32) for name in ("graph", "half", "first_member", "first_link", "links")]
    + [("next", np.int32)]
)


class Groups(NamedTuple):
    """A group is named by the place of its first member, which it shares with no other."""

    graphs: Array  # GRAPH (graphs,)
    members: Array  # MEMBER (2, nodes), zero at first
    links: Array  # LINK (2, links)
    records: Array  # GROUP (nodes,), by name
    waiting: Array  # int32 (largest size + 1,), heads of lists that are linked by `next`
    lowest: Array  # int32 (nodes,), the lowest node of each node's module, once that is final
    place: Array  # uint32 (largest size,), scratch: where each member goes
    side: Array  # uint8 (largest size,), scratch: 1 for the members of the first part


@kernel_view
def members_of(groups: Groups, group: Record, size: int) -> Array:
    return groups.members[group.half, group.first_member : group.first_member + size]


@kernel_view
def links_of(groups: Groups, group: Record) -> Array:
    return groups.links[group.half, group.first_link : group.first_link + group.links]


@kernel_part
def add_graph(
    groups: Groups, index: int, first_node: int, size: int, first_link: int, links: int
) -> None:
    """Queue a graph's linked nodes. Its links wait in the second half, as (source, target)."""
    given = groups.links[1, first_link : first_link + links]
    nodes = groups.members[1, first_node : first_node + size]
    for i in range(links):
        nodes[given[i].high].out_degree += 1
        nodes[given[i].low].in_degree += 1

    linked, largest_degree = 0, 1
    for i in range(size):
        degree = signed(nodes[i].out_degree + nodes[i].in_degree)
        largest_degree = max(largest_degree, degree)
        groups.place[i] = linked
        member = groups.members[0, unsigned(first_node + linked)]
        member.node = first_node + i
        member.out_degree, member.in_degree = nodes[i].out_degree, nodes[i].in_degree
        linked += degree > 0

    kept = 0
    for i in range(links):
        a, b = groups.place[given[i].high], groups.place[given[i].low]
        link = groups.links[0, unsigned(first_link + kept)]
        link.high, link.low = max(a, b), min(a, b)
        kept += a != b  # no split cuts a self-link: it counts only in the degrees

    graph = groups.graphs[index]
    graph.links, graph.gain, graph.scale = links, 0, 1.0 / largest_degree
    if linked:
        # A literal 0 would make numba compile `_queue` a second time.
        _queue(groups, index, signed(0), first_node, linked, first_link, kept)


@kernel_part
def _queue(
    groups: Groups, graph: int, half: int, first_member: int, size: int, first_link: int, links: int
) -> None:
    group = groups.records[first_member]
    group.graph, group.half, group.first_member = graph, half, first_member
    group.first_link, group.links = first_link, links
    group.next = groups.waiting[size]
    groups.waiting[size] = first_member


@kernel_part
def split(groups: Groups, group: Record, size: int) -> None:
    """Queue the two parts that `groups.side` marks if that raises Q enough, or else settle."""
    members = members_of(groups, group, size)
    count = out_first = in_first = out_all = in_all = 0
    for i in range(size):
        member, side = members[i], signed(groups.side[i])
        count += side
        out_first += side * member.out_degree
        in_first += side * member.in_degree
        out_all += member.out_degree
        in_all += member.in_degree
    expected_cut = out_first * (in_all - in_first) + in_first * (out_all - out_first)

    graph = groups.graphs[group.graph]
    enough = graph.links * graph.links // GAIN_DENOMINATOR
    if expected_cut > enough:
        _part_members(groups, group, size, count)
        first, second = _part_links(groups, group)
        gain = expected_cut - graph.links * (group.links - first - second)
        if gain > enough:
            graph.gain += gain
            index, half = signed(group.graph), 1 - group.half
            first_member, link = signed(group.first_member), signed(group.first_link)
            second_link = link + group.links - second
            _queue(groups, index, half, first_member, count, link, first)
            _queue(groups, index, half, first_member + count, size - count, second_link, second)
            return
    for i in range(size):
        groups.lowest[members[i].node] = members[0].node


@kernel_part
def _part_members(groups: Groups, group: Record, size: int, count: int) -> None:
    members = members_of(groups, group, size)
    parts = groups.members[1 - group.half, group.first_member :]
    first = 0
    for i in range(size):
        side = signed(groups.side[i])
        place = i - first + side * (2 * first - i)
        groups.place[i] = place
        parts[unsigned(place + (1 - side) * count)] = members[i]
        first += side


@kernel_part
def _part_links(groups: Groups, group: Record) -> tuple[int, int]:
    """Count the links inside each part, and put them at the two ends of the group's run."""
    links = links_of(groups, group)
    parts = groups.links[1 - group.half, group.first_link :]
    front, back = 0, len(links) - 1
    for i in range(len(links)):
        high, low = links[i].high, links[i].low
        sides = signed(groups.side[high] + groups.side[low])
        high, low = groups.place[high], groups.place[low]
        # Writing to both free ends is cheaper than a branch that can't be predicted.
        at_front, at_back = parts[unsigned(front)], parts[unsigned(back)]
        at_front.high, at_front.low = at_back.high, at_back.low = high, low
        front += sides == 2
        back -= sides == 0
    return front, len(links) - 1 - back
