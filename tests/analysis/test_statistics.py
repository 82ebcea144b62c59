import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cladon.analysis import statistics

NEVER = math.inf
samples = st.lists(st.sampled_from([1, 2, 3, 5.5, 8, 13, NEVER]), min_size=2, max_size=25)


@given(samples, samples)
def test_mann_whitney_agrees_with_scipy_on_ties_and_runs_that_never_solved(first, second):
    effect, p = statistics.mann_whitney(np.array(first), np.array(second))
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(first, second)]
    assert effect == pytest.approx(np.mean(wins))
    if len({*first, *second}) > 1:
        assert p == pytest.approx(
            stats.mannwhitneyu(np.minimum(first, 99), np.minimum(second, 99)).pvalue
        )
    else:
        assert p == 1


def test_a_small_sample_gets_the_exact_p_value():
    found = statistics.mann_whitney(np.arange(4), np.arange(4, 9))
    assert found == pytest.approx((0, 2 / math.comb(9, 4)))


def test_fisher_gives_the_tea_tasters_p_value():
    assert statistics.fisher(np.ones(4), np.zeros(4)) == pytest.approx((1, 2 / 70))


def test_holm_steps_down_keeps_the_order_and_stops_at_one():
    corrected = statistics.holm([0.01, 0.04, 0.03, 0.005, 0.6, 0.9])
    assert corrected == pytest.approx([0.05, 0.12, 0.12, 0.03, 1, 1])
    assert statistics.holm([]) == []


@pytest.mark.parametrize("count", [3, 6, 10, 15, 50, 51])
def test_the_band_agrees_with_scipys_bootstrap(count):
    values = np.random.default_rng(count).lognormal(size=count).round(1)
    median, low, high = statistics.median_band(values[:, None])
    assert median == pytest.approx(np.median(values))
    resampled = stats.bootstrap(
        [values], np.median, n_resamples=40_000, method="percentile", random_state=0
    ).bootstrap_distribution
    # Two sets of resamples agree up to their own noise, which is about 0.001 of the distribution.
    for end, share in ((low, 0.025), (high, 0.975)):
        least, most = np.quantile(resampled, [share - 0.004, share + 0.004])
        assert least - 1e-12 <= end <= most + 1e-12


def test_missing_values_are_left_out_and_infinite_ones_rank_last():
    nan = np.nan
    values = np.array(
        [[1, 1, nan, 7], [2, NEVER, nan, nan], [nan, NEVER, nan, nan], [4, NEVER, nan, 9]]
    )
    median, low, high = statistics.median_band(values)
    np.testing.assert_equal(median, [2, NEVER, nan, 8])
    np.testing.assert_equal(low, [1, 1, nan, nan])
    np.testing.assert_equal(high, [4, NEVER, nan, nan])


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (10, 10), (11, 50), (46, 50)])
def test_a_shares_interval_agrees_with_scipy(hits, count):
    wanted = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert statistics.share_interval(hits, count) == pytest.approx(tuple(wanted), abs=1e-12)


@pytest.mark.parametrize("comparisons", [1, 3, 10, 15])
def test_the_fewest_replicates_are_just_enough_for_the_clearest_difference(comparisons):
    def best_p(count):
        return statistics.mann_whitney(np.arange(count), count + np.arange(count)).p * comparisons

    fewest = statistics.fewest_replicates(comparisons)
    assert best_p(fewest) < 0.05 <= best_p(fewest - 1)
