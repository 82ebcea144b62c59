"""ModDiv on the retina as a good engineer would write it with numpy and pymoo, in one process.

Every step is batched over the population: the networks as matrix products, the bisection as stacked
`numpy.linalg.eigh` calls, and diversity over distinct decompositions. Fronts and crowding are
pymoo's, called on plain arrays to spare them its `Population` objects.
"""

from itertools import combinations, pairwise

import numpy as np
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from cladon.workers.tasks.retina import MODULAR_TARGETS, PATTERNS

LAYERS = [8, 8, 4, 2, 1]
FIRST = np.cumsum([0, *LAYERS])
SOURCE, TARGET = np.array(
    [
        (source, target)
        for layer in range(4)
        for target in range(FIRST[layer + 1], FIRST[layer + 2])
        for source in range(FIRST[layer], FIRST[layer + 1])
    ]
).T
LAYER = np.searchsorted(FIRST, SOURCE, side="right") - 1
WEIGHTS = np.array([0, -2, -1, 1, 2], np.float32)
INPUTS, WANTED = PATTERNS.T.astype(np.float32), np.where(MODULAR_TARGETS, 1, -1).astype(np.float32)
LEFT, RIGHT = np.array(list(combinations(range(8), 2))).T


def fitness(links, biases):
    values, weights = INPUTS, WEIGHTS[links]
    for layer, (below, above) in enumerate(pairwise(LAYERS)):
        matrices = weights[:, layer == LAYER].reshape(-1, above, below)
        values = matrices @ values
        values += biases[:, FIRST[layer + 1] - 8 : FIRST[layer + 2] - 8, None]
        np.clip(values, -1, 1, out=values)  # the sign of a whole number
    return (values[:, 0] == WANTED).mean(axis=1)


def pruned(links):
    adjacency = np.zeros((len(links), 23, 23))
    adjacency[:, SOURCE, TARGET] = links != 0
    for low, high in reversed(list(pairwise(FIRST[1:-1]))):
        adjacency[:, :, low:high] *= adjacency[:, low:high].any(axis=2)[:, None]
    return adjacency


def modules(links):
    """Each neuron's module, as the lowest neuron in it."""
    adjacency = pruned(links)
    leaving, entering = adjacency.sum(axis=2), adjacency.sum(axis=1)
    total = np.maximum(leaving.sum(axis=1), 1)[:, None, None]
    matrix = (adjacency - leaving[:, :, None] * entering[:, None] / total) / total
    matrix += matrix.transpose(0, 2, 1)
    labels = np.tile(np.arange(23), (len(links), 1))
    owners, groups = np.arange(len(links)), leaving + entering > 0
    for size in range(23, 1, -1):  # a part is smaller than its group, so one pass does them all
        chosen = np.flatnonzero(groups.sum(axis=1) == size)
        owner, members = owners[chosen, None], np.nonzero(groups[chosen])[1].reshape(-1, size)
        labels[owner, members] = members[:, :1]
        part = matrix[owner[:, :, None], members[:, :, None], members[:, None]]
        part[:, range(size), range(size)] -= part.sum(axis=2)
        signs = np.where(np.linalg.eigh(part)[1][:, :, -1] > 0, 1.0, -1.0)
        split = (signs[:, None] @ part @ signs[:, :, None])[:, 0, 0] / 4 > 1e-5
        for sign in (1, -1):
            half = np.zeros((split.sum(), 23), bool)
            np.put_along_axis(half, members[split], signs[split] == sign, axis=1)
            alone = half.sum(axis=1) == 1
            labels[owner[split, 0][alone], half[alone].argmax(1)] = half[alone].argmax(1)
            owners, groups = np.append(owners, owner[split]), np.vstack([groups, half])
    return labels


def diversity(labels):
    keys, which, counts = np.unique(
        labels @ 8 ** np.arange(8), return_inverse=True, return_counts=True
    )
    labels = keys[:, None] // 8 ** np.arange(8) % 8
    together = labels[:, LEFT] == labels[:, RIGHT]
    apart = ~together / np.maximum((~together).sum(axis=1, keepdims=True), 1)
    conflicts = together @ (counts @ apart)
    masks = (labels[:, None] == np.arange(8)[:, None]) @ (1 << np.arange(8))
    weights = np.bincount(masks.ravel(), np.repeat(counts, 8), 256)
    overlaps = np.bitwise_count(masks.astype(np.uint8)[:, :, None] & np.arange(256, dtype=np.uint8))
    uniformity = overlaps.max(axis=1) @ weights / 8
    return (1 - (uniformity / len(which) + 1 - conflicts / len(which)) / 2)[which]


def pick(allowed, rng):
    """A uniform allowed place in each row, and whether there was one."""
    return (rng.random(allowed.shape, np.float32) * allowed).argmax(axis=1), allowed.any(axis=1)


def mutate(links, biases, rng):
    rows, present = np.arange(len(links)), links != 0
    count = present.sum(axis=1)
    stepped = present & (rng.random(links.shape, np.float32) * count[:, None] < 2)
    links[stepped] = np.clip(links[stepped] + rng.choice([-1, 1], stepped.sum()), 1, 4)

    old, _ = pick(present, rng)
    keeps_source = rng.random((len(links), 1)) < 0.5
    shares_end = np.where(keeps_source, SOURCE[old, None] == SOURCE, TARGET[old, None] == TARGET)
    new, free = pick(shares_end & ~present, rng)
    moved = rows[free & (rng.random(len(links)) >= 0.85**count)]
    links[moved, new[moved]], links[moved, old[moved]] = links[moved, old[moved]], 0

    added = rows[rng.random(len(links)) < 0.2]
    place, free = pick((rng.integers(4, size=(len(added), 1)) == LAYER) & (links[added] == 0), rng)
    links[added[free], place[free]] = rng.integers(1, 5, free.sum())
    removed = rows[rng.random(len(links)) < 0.2]
    links[removed, pick(links[removed] != 0, rng)[0]] = 0
    redrawn = rng.random(biases.shape, np.float32) < 1 / 24
    biases[redrawn] = rng.integers(-2, 3, redrawn.sum())
    return links, biases


def survivors(scores, size, rng):
    order, crowding, kept = rng.permutation(len(scores)), np.zeros(len(scores)), []
    for front in NonDominatedSorting().do(-scores[order], n_stop_if_ranked=size):
        crowding[order[front]] = calc_crowding_distance(scores[order[front]])
        kept.append(order[front][np.argsort(-crowding[order[front]])])
    kept = np.concatenate(kept)[:size]
    return kept, crowding[kept]


def generations(size, seed):
    """Yields the best fitness of generation 0, 1, 2 and so on."""
    rng = np.random.default_rng(seed)
    links = rng.integers(1, 5, (size, 106), np.int8) * (
        np.arange(106) < rng.integers(20, 101, (size, 1))
    )
    links, biases = rng.permuted(links, axis=1), rng.integers(-2, 3, (size, 15), np.int8)
    population = None
    while True:
        merged = [links, biases, fitness(links, biases), modules(links)[:, :8]]
        if population:
            merged = [np.concatenate(pair) for pair in zip(merged, population, strict=True)]
        scores = np.column_stack([merged[2], diversity(merged[3])])
        kept, crowding = survivors(scores, size, rng)
        population, scores = [column[kept] for column in merged], scores[kept]
        yield scores[:, 0].max()
        first, second = rng.integers(size, size=(2, size))
        better, worse = (
            (scores[first] > scores[second]).any(1),
            (scores[first] < scores[second]).any(1),
        )
        wins = np.where(better != worse, better, crowding[first] >= crowding[second])
        parents = np.where(wins, first, second)
        links, biases = mutate(population[0][parents], population[1][parents], rng)
