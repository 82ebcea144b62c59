import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladon.protocol import limits
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.table import Table
from cladon.server.evolution.objectives import OBJECTIVES, score
from cladon.server.evolution.objectives.behavior import total_hamming_distance, total_l1_distance
from tests.oracles.selection import distance
from tests.plans import retina_plan

SEEDS = st.integers(0, 2**32)


def results(rng, count=25):
    return Table(
        {
            "id": np.arange(count),
            "fitness": rng.random(count),
            "q": rng.random(count),
            "cost": rng.random(count),
            "modules": rng.integers(0, rng.integers(1, 5), (count, 9), np.int16),
            "behavior": rng.integers(0, 256, (count, 32), np.uint8),
        }
    )


def scored(objective, table):
    return score(retina_plan(objectives=[objective]), table, np.random.default_rng(0))[:, 1]


@given(SEEDS, st.sampled_from([("inputs", 0, 8), ("outputs", 8, 9), ("both", 0, 9)]))
def test_modular_diversity_is_the_mean_over_all_pairs(seed, compared):
    neurons, start, stop = compared
    table = results(np.random.default_rng(seed))
    labels = table["modules"][:, start:stop].tolist()
    expected = [np.mean([distance(other, own) for other in labels]) for own in labels]
    found = scored({"name": "modular-diversity", "neurons": neurons}, table)
    assert found == pytest.approx(expected, abs=1e-11)


def test_past_the_limit_modular_diversity_is_estimated_from_a_sample(monkeypatch):
    rng = np.random.default_rng(0)
    table = results(rng, 3000).with_columns({"modules": rng.integers(0, 4, (3000, 9), np.int16)})
    exact = scored("modular-diversity", table)
    monkeypatch.setattr(limits, "DISTINCT_DECOMPOSITIONS", 1000)
    sampled = scored("modular-diversity", table)
    assert (sampled != exact).any()
    assert sampled == pytest.approx(exact, abs=0.015)
    assert (sampled == scored("modular-diversity", table)).all()


@given(SEEDS)
def test_user_modularity_looks_only_at_the_listed_neurons(seed):
    table = results(np.random.default_rng(seed))
    own = {"name": "user-modularity", "modules": [[6, 1], [3]]}
    expected = [1 - distance([0, 0, 1], list(row[[6, 1, 3]])) for row in table["modules"]]
    assert scored(own, table) == pytest.approx(expected)
    expected = [1 - distance([0] * 4 + [1] * 4, list(row[:8])) for row in table["modules"]]
    assert scored("user-modularity", table) == pytest.approx(expected)


@given(SEEDS, st.integers(1, 30), st.integers(1, 40))
def test_behavioural_distances_are_the_sums_over_all_pairs(seed, count, length):
    rng = np.random.default_rng(seed)
    bits, floats = rng.random((count, length)) < 0.3, rng.normal(size=(count, length)).round(1)
    hamming = (bits[:, None] != bits).sum(axis=(1, 2))
    assert (total_hamming_distance(np.packbits(bits, axis=1)) == hamming).all()
    assert total_l1_distance(floats) == pytest.approx(
        abs(floats[:, None] - floats).sum(axis=(1, 2))
    )


def test_q_is_maximised_and_cost_minimised():
    table = results(np.random.default_rng(0))
    assert (scored("q-modularity", table) == table["q"]).all()
    assert (scored("connection-cost", table) == -table["cost"]).all()


@pytest.mark.parametrize("name", ObjectiveSettings.choices)
def test_a_failed_individual_ranks_last_and_changes_nobodys_score(name):
    assert name in OBJECTIVES
    table = results(np.random.default_rng(4))
    table["fitness"][0] = np.nan
    found = scored(name, table)
    assert found[0] == -np.inf
    assert (found[1:] == scored(name, table.slice(1, len(table)))).all()
