"""How far one decomposition is from another (Ellefsen, Huizinga and Torresen, section 4.3).

A decomposition here is a row of labels, one for each neuron. Both halves of the distance depend
only on how a reference module overlaps an evolved one. So the mean over many references needs
each distinct reference module once, with a weight, and never a pair of decompositions.
"""

from collections.abc import Hashable, Iterable

import numpy as np

from cladon.networks.compiled import kernel
from cladon.protocol.errors import InputError
from cladon.protocol.table import Array

_MEMBERSHIP_CELLS = 2**22


def decomposition_distance(
    reference: Iterable[Iterable[Hashable]], evolved: Iterable[Iterable[Hashable]]
) -> float:
    """0 when `evolved` groups the neurons that `reference` lists in the same way, up to 1.

    Each is a list of modules, and a module is a list of neurons. The distance isn't symmetric.
    A neuron that `evolved` leaves out counts as a module of its own.
    """
    wanted, found = module_numbers(reference, "reference"), module_numbers(evolved, "evolved")
    if not wanted:
        raise InputError("The reference lists no neurons. Give it as [[0, 1], [2, 3]].")
    spare = max(found.values(), default=0) + 1
    labels = [found.get(neuron, spare + index) for index, neuron in enumerate(wanted)]
    references = np.array([list(wanted.values())])
    return float(mean_distance(references, np.ones(1), np.array([labels]))[0])


def module_numbers(modules: Iterable[Iterable[Hashable]], name: str) -> dict[Hashable, int]:
    numbers: dict[Hashable, int] = {}
    try:
        for number, module in enumerate(modules):
            if isinstance(module, str):
                raise TypeError
            for neuron in module:
                if numbers.setdefault(neuron, number) != number:
                    raise InputError(f"Neuron {neuron!r} is in two of the {name} modules.")
    except TypeError:
        raise InputError(
            f"The {name} decomposition must be a list of lists of neurons, as [[0, 1], [2, 3]]."
        ) from None
    return numbers


def mean_distance(references: Array, weights: Array, evolved: Array) -> Array:
    """The weighted mean distance of each evolved row from the references, over the same neurons.

    references (r, neurons), weights (r,), evolved (e, neurons) -> (e,)
    """
    references, evolved = renumber(references), renumber(evolved)
    shares = weights / weights.sum()
    uniformity, conflict = np.zeros(len(evolved)), np.zeros(len(evolved))
    chunk = max(1, _MEMBERSHIP_CELLS // references.shape[1] ** 2)
    for start in range(0, len(references), chunk):
        modules, per_neuron, per_pair, pair_total = _list_modules(
            references[start : start + chunk], shares[start : start + chunk]
        )
        first, which = distinct_rows(modules)
        _add_overlaps(
            evolved,
            np.ascontiguousarray(modules[first].T),
            np.bincount(which, per_neuron),
            np.bincount(which, per_pair),
            pair_total,
            uniformity,
            conflict,
        )
    conflict_score = 1 - conflict
    # Rounding makes a perfect match exactly 0, and equal distances equal to the last bit.
    return abs((1 - (uniformity + conflict_score) / 2).round(12))


def renumber(labels: Array) -> Array:
    """Each row's labels as 0, 1, 2... in order of first use, so that equal groupings are equal."""
    return _renumber(np.ascontiguousarray(labels, np.int32), int(labels.max(initial=0)) + 1)


@kernel
def _renumber(labels: Array, bound: int) -> Array:
    out = np.empty_like(labels)
    number, seen_in = np.empty(bound, np.int32), np.full(bound, -1)
    for row in range(len(labels)):
        used = 0
        for neuron in range(labels.shape[1]):
            label = labels[row, neuron]
            new = seen_in[label] != row
            number[label] = used if new else number[label]
            seen_in[label] = row
            used += new
            out[row, neuron] = number[label]
    return out


@kernel
def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """int32 (n, k) -> where each distinct row first stands, and which of those each row is."""
    bits = 1
    while 1 << bits < 2 * len(rows):
        bits += 1
    slots = np.full(1 << bits, -1)
    first, which = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count = 0
    for row in range(len(rows)):
        code = np.uint64(0)
        for column in range(rows.shape[1]):
            code = (code + np.uint64(rows[row, column] + 1)) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(29)
        slot = np.int64(code >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            differences = 0
            for column in range(rows.shape[1]):
                differences |= rows[row, column] ^ rows[first[slots[slot]], column]
            if not differences:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], first[count] = count, row
            count += 1
        which[row] = slots[slot]
    return first[:count], which


@kernel
def _list_modules(references: Array, shares: Array) -> tuple[Array, Array, Array, float]:
    """Every reference's modules as 0/1 rows, with what a neuron and a pair weigh in each.

    The last value is what one pair weighs in all the references together.
    """
    neurons = references.shape[1]
    starts = np.zeros(len(references) + 1, np.int64)
    for row in range(len(references)):
        highest = 0
        for neuron in range(neurons):
            highest = max(highest, references[row, neuron])
        starts[row + 1] = starts[row] + highest + 1
    modules, sizes = np.zeros((starts[-1], neurons), np.int32), np.zeros(starts[-1], np.int64)
    per_neuron, per_pair, pair_total = np.empty(starts[-1]), np.empty(starts[-1]), 0.0
    for row in range(len(references)):
        apart = 0
        for neuron in range(neurons):
            module = starts[row] + references[row, neuron]
            modules[module, neuron] = 1
            apart += neuron - sizes[module]
            sizes[module] += 1
        pair = shares[row] / apart if apart else 0.0
        pair_total += pair
        for module in range(starts[row], starts[row + 1]):
            per_neuron[module], per_pair[module] = shares[row] / neurons, pair
    return modules, per_neuron, per_pair, pair_total


@kernel
def _add_overlaps(
    evolved: Array,
    members: Array,
    per_neuron: Array,
    per_pair: Array,
    pair_total: float,
    uniformity: Array,
    conflict: Array,
) -> None:
    """Add to each row's uniformity and share of conflicts. `members` is (neurons, modules)."""
    neurons, modules = members.shape
    overlap = np.empty((neurons, modules), np.int32)  # of each evolved module with each reference's
    commonest, together = np.empty(modules, np.int32), np.empty(modules, np.int32)
    sizes = np.empty(neurons, np.int64)
    for row in range(len(evolved)):
        pairs = used = 0
        for module in range(modules):
            commonest[module] = together[module] = 0
        for neuron in range(neurons):
            label = np.uint32(evolved[row, neuron])
            if label == used:
                used += 1
                sizes[label] = 0
                for module in range(modules):
                    overlap[label, module] = 0
            pairs += sizes[label]
            sizes[label] += 1
            for module in range(modules):
                before, member = overlap[label, module], members[neuron, module]
                after = np.int32(before + member)
                overlap[label, module] = after
                together[module] += before * member
                commonest[module] = max(commonest[module], after)
        uniform, agreed = 0.0, 0.0
        for module in range(modules):
            uniform += per_neuron[module] * commonest[module]
            agreed += per_pair[module] * together[module]
        uniformity[row] += uniform
        # A pair that is together here conflicts, unless the reference has it together too.
        conflict[row] += pairs * pair_total - agreed
