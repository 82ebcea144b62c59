import numpy as np
import pytest

from cladon.server.evolution.variation import variation
from tests.plans import retina_plan

COUNT = 20_000
RATES = ("weight_changes", "move_link", "change_bias", "add_link", "remove_link")
STARTS = [0, 64, 96, 104]


def mutated(only, links=(40, 40)):
    """Parents and children when only one mutation is left at its default rate."""
    encoding = {rate: 0 for rate in RATES if rate != only} | {"initial_links": list(links)}
    layered, rng = variation(retina_plan(encoding=encoding)), np.random.default_rng(3)
    parents = layered.create(COUNT, rng)
    before = parents["links"].copy()
    children = layered.mutate(parents, rng)
    assert (parents["links"] == before).all()
    return parents, children


def test_a_new_network_has_20_to_100_links_anywhere():
    links = variation(retina_plan()).create(COUNT, np.random.default_rng(0))["links"]
    assert set(np.count_nonzero(links, axis=1)) == set(range(20, 101))
    assert (links != 0).mean(axis=0) == pytest.approx(60 / 106, abs=0.02)
    assert set(links.ravel()) == {0, 1, 2, 3, 4}


def test_two_weights_in_a_network_step_to_a_neighbour_or_stay_at_the_ends():
    parents, children = mutated("weight_changes")
    steps = children["links"] - parents["links"]
    assert set(steps.ravel()) == {-1, 0, 1}
    assert ((children["links"] == 0) == (parents["links"] == 0)).all()
    assert np.count_nonzero(steps) / COUNT == pytest.approx(2 * 0.75, abs=0.04)
    assert abs(steps).sum(axis=0) == pytest.approx(COUNT * 1.5 / 106, rel=0.3)


def test_at_most_one_link_moves_one_end_within_its_layer():
    parents, children = mutated("move_link", links=(3, 3))
    changed = parents["links"] != children["links"]
    assert set(changed.sum(axis=1)) == {0, 2}
    assert changed.any(axis=1).mean() == pytest.approx(1 - 0.85**3, abs=0.02)
    assert (np.sort(parents["links"]) == np.sort(children["links"])).all()
    places = np.nonzero(changed)[1].reshape(-1, 2)
    layer = np.searchsorted(STARTS, places, side="right") - 1
    assert (layer[:, 0] == layer[:, 1]).all()
    target, source = np.divmod(places - np.take(STARTS, layer), np.take([8, 8, 4, 2], layer))
    same_target = target[:, 0] == target[:, 1]
    assert (same_target ^ (source[:, 0] == source[:, 1])).all()
    assert same_target.mean() == pytest.approx(0.5, abs=0.03)


def test_one_bias_in_24_is_redrawn():
    parents, children = mutated("change_bias")
    assert (parents["biases"] != children["biases"]).mean() == pytest.approx(0.8 / 24, rel=0.05)
    assert set(children["biases"].ravel()) == {0, 1, 2, 3, 4}


def test_one_network_in_five_gains_a_link_in_a_uniform_pair_of_layers():
    _, children = mutated("add_link", links=(0, 0))
    gained = np.add.reduceat((children["links"] != 0).sum(axis=0), STARTS) / COUNT
    assert gained == pytest.approx([0.05] * 4, abs=0.007)


def test_one_network_in_five_loses_a_link():
    _, children = mutated("remove_link")
    left = np.count_nonzero(children["links"], axis=1)
    assert set(left) == {39, 40}
    assert (left == 39).mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("only", "links"), [("add_link", 106), ("move_link", 106), ("remove_link", 0)]
)
def test_a_mutation_with_no_room_changes_nothing(only, links):
    parents, children = mutated(only, links=(links, links))
    assert (parents["links"] == children["links"]).all()
