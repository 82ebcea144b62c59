"""Distances and layered networks, written as the papers describe them."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np


def distance(reference, evolved):
    """Between two rows of labels over the same neurons."""
    uniform = 0
    for module in set(reference):
        colors = [e for r, e in zip(reference, evolved, strict=True) if r == module]
        uniform += Counter(colors).most_common(1)[0][1]
    pairs = combinations(range(len(reference)), 2)
    apart = [(a, b) for a, b in pairs if reference[a] != reference[b]]
    conflicts = sum(evolved[a] == evolved[b] for a, b in apart)
    conflict_score = 1 - conflicts / len(apart) if apart else 1
    return 1 - (uniform / len(reference) + conflict_score) / 2


def layered_outputs(settings, layers, links, biases, points):
    """One layered genome's outputs, from float matrices and tanh."""
    weights = np.array([0, *settings.weights])[links]
    biases = np.array(settings.biases)[biases]
    values = np.array(points, float)
    for below, above in pairwise(layers):
        matrix, weights = weights[: below * above].reshape(above, below), weights[below * above :]
        bias, biases = biases[:above], biases[above:]
        values = np.tanh(settings.gain * (values @ matrix.T + bias))
    return values
