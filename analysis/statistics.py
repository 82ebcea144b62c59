"""Medians with bootstrapped bands, two-sample tests, and Holm's correction."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladon.protocol.table import Array

LEVEL = 0.05
RESAMPLES = 20_000
FEWEST_FOR_A_BAND = 3
_Z = 1.959963984540054  # the normal quantile of 1 - LEVEL / 2


class Difference(NamedTuple):
    effect: float  # Vargha and Delaney's A: the chance that the first is higher, ties as half
    p: float


def median_band(values: Array) -> tuple[Array, Array, Array]:
    """The median of each column, and the ends of its 95% percentile-bootstrap interval.

    values (runs, columns), where NaN is missing and infinity is a value -> 3 x (columns,)
    """
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    median, low, high = np.full((3, values.shape[1]), np.nan)
    for count in np.unique(counts[counts > 0]).tolist():
        columns = counts == count
        halves = ordered[:count, columns] / 2
        median[columns] = halves[(count - 1) // 2] + halves[count // 2]
        if count >= FEWEST_FOR_A_BAND:
            lower, upper, times = _resampled_middles(count)
            medians = halves[lower] + halves[upper]
            order = medians.argsort(axis=0)
            medians, below = np.take_along_axis(medians, order, 0), times[order].cumsum(axis=0)
            for end, share in ((low, LEVEL / 2), (high, 1 - LEVEL / 2)):
                rows = (below < share * RESAMPLES).sum(axis=0)
                end[columns] = medians[rows, np.arange(len(rows))]
    return median, low, high


@functools.lru_cache(1024)
def _resampled_middles(count: int) -> tuple[Array, Array, Array]:
    """The ranks of a resample's two middle values, and how many resamples have each such pair.

    Only these decide a resample's median, and the k-th of n uniform draws follows a beta law. So
    one set of draws serves every sample of this size, and no resample is ever built.
    """
    rng, rank = np.random.default_rng(count), (count + 1) // 2
    lower = upper = rng.beta(rank, count + 1 - rank, RESAMPLES)
    if count % 2 == 0:
        upper = lower + (1 - lower) * rng.beta(1, count - rank, RESAMPLES)
    first, second = ((draws * count).astype(int).clip(max=count - 1) for draws in (lower, upper))
    pairs, times = np.unique(first * count + second, return_counts=True)
    return pairs // count, pairs % count, times


def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval, which unlike a bootstrap keeps a width at none and at all."""
    centre, spread = hits + _Z**2 / 2, _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return max(0, (centre - spread) / (count + _Z**2)), min(1, (centre + spread) / (count + _Z**2))


def mann_whitney(first: Array, second: Array) -> Difference:
    """Two-sided. Infinities tie with one another, after every finite value."""
    from scipy import stats

    distinct, ranks = np.unique(np.concatenate([first, second]), return_inverse=True)
    if len(distinct) == 1:
        return Difference(0.5, 1.0)
    u, p = stats.mannwhitneyu(ranks[: len(first)], ranks[len(first) :])
    return Difference(float(u) / (len(first) * len(second)), float(p))


def fisher(first: Array, second: Array) -> Difference:
    """Two-sided, for samples of 0 and 1."""
    from scipy import stats

    table = [[int(sample.sum()), int(len(sample) - sample.sum())] for sample in (first, second)]
    effect = (1 + first.mean() - second.mean()) / 2
    return Difference(float(effect), float(stats.fisher_exact(np.array(table)).pvalue))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p value, raised so that the whole family errs no more often than one test would."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    steps = np.take(p_values, order) * np.arange(len(order), 0, -1)
    corrected[order] = np.maximum.accumulate(steps).clip(max=1)
    return list(corrected.tolist())


def fewest_replicates(comparisons: int) -> int:
    """The fewest runs a treatment at which an exact test can pass Holm's first step."""
    count = 2
    while 2 / math.comb(2 * count, count) * comparisons >= LEVEL:
        count += 1
    return count
