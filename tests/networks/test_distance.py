import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladon
from cladon.networks.modules.distance import mean_distance
from tests.oracles import selection


def test_the_papers_examples():
    reference = [[1, 2, 3], [4, 5]]
    assert cladon.decomposition_distance(reference, [[1, 2, 3, 4, 5]]) == 0.5
    assert cladon.decomposition_distance(reference, [{5, 4, "hidden"}, {3, 2, 1}]) == 0


def test_the_distance_is_not_symmetric():
    assert cladon.decomposition_distance([[1, 2, 3, 4, 5]], [[1, 2, 3], [4, 5]]) == 0.2


def test_a_neuron_that_is_left_out_is_a_module_of_its_own():
    assert cladon.decomposition_distance([["a", "b"]], []) == 0.25


@pytest.mark.parametrize(
    ("reference", "message"),
    [([], "no neurons"), ([1, 2], "list of lists"), ([[1], [1]], "in two of the reference")],
)
def test_a_wrong_decomposition_is_explained(reference, message):
    with pytest.raises(cladon.InputError, match=message):
        cladon.decomposition_distance(reference, [[1, 2]])


@given(st.integers(0, 2**32), st.integers(1, 20), st.integers(1, 9))
def test_the_mean_is_that_of_all_pairs(seed, neurons, modules):
    rng = np.random.default_rng(seed)
    references, evolved = rng.integers(0, modules, (2, 6, neurons))
    weights = rng.integers(1, 5, 6)
    pairs = [[selection.distance(list(r), list(e)) for r in references] for e in evolved]
    expected = np.average(pairs, axis=1, weights=weights)
    assert mean_distance(references, weights, evolved) == pytest.approx(expected, abs=1e-11)


def test_many_neurons_are_compared_a_few_references_at_a_time():
    references, evolved = np.random.default_rng(0).integers(0, 4, (2, 3, 1500))
    singly = [mean_distance(references[[k]], np.ones(1), evolved) for k in range(3)]
    assert mean_distance(references, np.ones(3), evolved) == pytest.approx(np.mean(singly, axis=0))
