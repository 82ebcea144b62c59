import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from cladon.server.evolution.algorithms.crowding import crowding_distance
from cladon.server.evolution.algorithms.nsga2 import survivors, tournaments
from cladon.server.evolution.algorithms.pareto import fronts, stochastic_fronts
from tests.oracles.fronts import fronts_from_all_pairs

SEEDS, OBJECTIVES = st.integers(0, 2**32), st.integers(1, 5)


def pymoo_fronts(scores):
    return NonDominatedSorting().do(-scores, return_rank=True)[1]


@given(SEEDS, OBJECTIVES, st.sampled_from([1, 3, 1000]))
def test_fronts_are_pymoos_with_and_without_ties(seed, objectives, levels):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, levels, (70, objectives)).astype(float)
    assert (fronts(scores) == pymoo_fronts(scores)).all()
    assert (stochastic_fronts(scores, np.ones(objectives), 70, rng) == pymoo_fronts(scores)).all()


@pytest.mark.parametrize("levels", [4, 1000])
def test_fronts_that_span_many_blocks_are_moocores(levels):
    scores = np.random.default_rng(levels).integers(0, levels, (3000, 5)).astype(float)
    assert (fronts(scores) == moocore.pareto_rank(scores, maximise=True)).all()


def test_a_front_too_large_to_file_is_sorted_all_the_same():
    leading = np.random.default_rng(0).dirichlet([1] * 4, 10_500)
    front = fronts(np.concatenate([leading, leading[:50] - 1, leading[:9] - 2]))
    assert front.tolist() == [0] * 10_500 + [1] * 50 + [2] * 9


@given(
    SEEDS,
    st.lists(st.sampled_from([0, 0.25, 0.5, 0.875, 1]), min_size=1, max_size=4),
    st.sampled_from([1, 2, 9, 1000]),
    st.sampled_from([2, 9, 1000]),
    st.sampled_from([1, 150, 300, 301]),
)
def test_fronts_with_chances_are_those_from_all_pairs(seed, chances, fitnesses, levels, needed):
    rng, probabilities = np.random.default_rng(seed), np.array([1, *chances])
    scores = rng.integers(0, [fitnesses] + [levels] * len(chances), (300, len(probabilities)))
    scores = scores[np.argsort(-scores[:, 0])].astype(float)
    keys = np.random.default_rng(seed).integers(0, 2**32, scores.T.shape, np.uint32)
    expected = fronts_from_all_pairs(scores, probabilities, keys.T)
    front = stochastic_fronts(scores, probabilities, needed, np.random.default_rng(seed))
    spare = np.searchsorted(np.bincount(expected).cumsum(), needed) + 1
    assert (np.minimum(front, spare) == np.minimum(expected, spare)).all()


@given(SEEDS, st.integers(2, 5))
def test_crowding_is_pymoos_within_each_front(seed, objectives):
    scores = np.random.default_rng(seed).random((70, objectives))
    front = fronts(scores)
    crowding = crowding_distance(scores, front)
    for members in (front == number for number in np.flatnonzero(np.bincount(front) > 1)):
        assert crowding[members] == pytest.approx(calc_crowding_distance(scores[members]))


def test_flat_objectives_crowd_nobody():
    scores = np.ones((9, 3))
    assert not crowding_distance(scores, fronts(scores)).any()


@given(SEEDS, OBJECTIVES)
def test_survivors_fill_by_fronts_and_cut_the_last_by_crowding(seed, objectives):
    rng = np.random.default_rng(seed)
    scores = rng.random((60, objectives))
    kept, kept_crowding = survivors(scores, np.ones(objectives), 25, rng)
    front = pymoo_fronts(scores)
    crowding = crowding_distance(scores, front)
    merit = list(zip(-front, crowding, strict=True))
    assert len(set(kept)) == 25
    assert min(merit[row] for row in kept) >= max(merit[r] for r in range(60) if r not in kept)
    assert kept_crowding == pytest.approx(crowding[kept])


def test_a_neutral_child_replaces_its_parent_half_the_time():
    kept, _ = survivors(np.zeros((4000, 2)), np.ones(2), 2000, np.random.default_rng(0))
    assert (kept < 2000).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("probability", [1, 0.25])
def test_a_failed_individual_survives_only_when_too_few_are_valid(probability):
    scores = np.array([[-np.inf] * 2, [-9, -9], [-np.inf] * 2, [1, 1]])
    probabilities, rng = np.array([1, probability]), np.random.default_rng(0)
    assert set(survivors(scores, probabilities, 2, rng)[0]) == {1, 3}
    assert set(survivors(scores, probabilities, 3, rng)[0]) > {1, 3}
    assert len(survivors(scores[[0, 2]], probabilities, 2, rng)[0]) == 2


@pytest.mark.parametrize("probability", [0, 0.25, 0.9])
def test_an_objective_counts_in_a_comparison_with_its_probability(probability):
    trade_off = np.array([[1.0, 0], [0, 1]])
    probabilities, rng = np.array([1, probability]), np.random.default_rng(1)
    tied = [not stochastic_fronts(trade_off, probabilities, 2, rng).any() for _ in range(2000)]
    assert np.mean(tied) == pytest.approx(probability, abs=0.03)
    # The less fit wins against itself, and on crowding when the objective counts.
    winners = tournaments(trade_off, np.array([0, 1]), probabilities, 20_000, rng)
    assert winners.mean() == pytest.approx(0.25 + probability / 2, abs=0.015)


def test_each_pair_has_its_own_draw():
    # Each leads the next in the second objective alone, so the best has a share of all below it.
    scores = np.column_stack([np.ones(400), np.arange(400.0)])
    rng = np.random.default_rng(2)
    firsts = [
        (stochastic_fronts(scores, np.array([1, 0.05]), 1, rng) == 0).sum() for _ in range(60)
    ]
    assert np.mean(firsts) == pytest.approx(sum(0.95**above for above in range(400)), rel=0.08)


@given(SEEDS)
def test_sorting_ends_and_the_fittest_lead_even_when_the_draws_form_cycles(seed):
    rng = np.random.default_rng(seed)
    trade_off = rng.random(80)
    scores = np.column_stack([rng.integers(0, 2, 80), trade_off, -trade_off])
    front = stochastic_fronts(scores, np.array([1, 0.5, 0.5]), 80, rng)
    assert np.bincount(front).all()
    assert scores[front == 0, 0].max() == 1


def test_a_tournament_goes_by_dominance_before_crowding():
    scores, crowding = np.array([[1.0, 1], [0, 1]]), np.array([0, np.inf])
    winners = tournaments(scores, crowding, np.ones(2), 20_000, np.random.default_rng(0))
    assert winners.mean() == pytest.approx(0.25, abs=0.015)
