import numpy as np
import pytest

from cladon.protocol.codec import pack, unpack
from cladon.protocol.graph import FIRST_HIDDEN, FIRST_OUTPUT, innovation
from cladon.server.evolution.variation.graph import polynomial_steps
from cladon.server.evolution.variation.topology import split_ids
from tests.oracles.graphs import drift, encoding, genes

RATES = (
    *("change_weight", "change_bias", "change_tau", "change_function"),
    *("add_link", "remove_link", "toggle_link", "add_node", "remove_node"),
)


def only(**table):
    return encoding(name="neat", **dict.fromkeys(RATES, 0) | table)[0]


def families(variation, count=50):
    rng = np.random.default_rng(0)
    parents = variation.create(count, rng)
    children = variation.mutate(parents, rng)
    return [(*genes(parents, row), *genes(children, row)) for row in range(count)]


@pytest.mark.parametrize("dynamics", ["feed-forward", "recurrent", "ctrnn"])
@pytest.mark.parametrize("removal", [0.1, 1])
def test_genomes_stay_well_formed_under_heavy_mutation(dynamics, removal):
    rates = dict.fromkeys(RATES, 0.6) | {"remove_link": removal, "remove_node": removal}
    variation, _ = encoding(name="neat", dynamics=dynamics, max_weight=2, **rates)
    genomes = unpack(pack(drift(variation, 30, 150)))
    backward = 0
    for row in range(len(genomes)):
        own = genomes.slice(row, row + 1)
        assert (np.diff(own["nodes.id"]) > 0).all()
        assert (np.diff(own["links.innovation"]) > 0).all()
        nodes, links = genes(genomes, row)
        assert list(nodes)[-2:] == [FIRST_OUTPUT, FIRST_OUTPUT + 1]
        assert all(b in nodes and (a in nodes or a < 3) for a, b in links)
        backward += sum(a >= min(b, FIRST_OUTPUT) for a, b in links)
    assert backward == 0 if dynamics == "feed-forward" else backward > 0 or removal == 1
    assert abs(genomes["links.weight"]).max(initial=0) <= 2
    assert 1 <= genomes["nodes.tau"].min() <= genomes["nodes.tau"].max() <= 6


def test_mutation_repeats_from_its_seed_and_leaves_the_parents_alone():
    variation, _ = encoding(name="neat", dynamics="ctrnn", **dict.fromkeys(RATES, 0.5))
    parents = drift(variation)
    before = pack(parents)
    first, second = (variation.mutate(parents, np.random.default_rng(1)) for _ in range(2))
    assert pack(first) == pack(second) != before == pack(parents)


def test_a_new_node_splits_a_link_and_gets_the_same_id_in_every_genome():
    ids = {}
    for old_nodes, old_links, nodes, links in families(only(add_node=1)):
        (node,) = nodes.keys() - old_nodes.keys()
        ((a, b),) = (pair for pair, (_, enabled) in links.items() if not enabled)
        assert a < node < b
        assert (links[a, node], links[node, b]) == ((1, True), old_links[a, b])
        assert ids.setdefault((a, b), node) == node
    assert len(set(ids.values())) == len(ids) == 6


def test_splitting_a_link_again_makes_another_node():
    rng, variation = np.random.default_rng(0), only(inputs=1, outputs=1, add_node=1)
    once = variation.mutate(variation.create(1, rng), rng)
    again = once.with_columns({"links.enabled": ~once["links.enabled"]})
    nodes, links = genes(variation.mutate(again, rng), 0)
    assert (len(nodes), len(links)) == (3, 5)


def test_neighbouring_ids_leave_no_room_for_a_node():
    low = np.array([FIRST_HIDDEN + 5] * 2)
    ids = split_ids(innovation(low, low + np.array([1, 2])))
    assert (ids[0] == -1).all()
    assert (ids[1] == FIRST_HIDDEN + 6).all()


def test_a_new_link_joins_unlinked_nodes_or_wakes_a_disabled_link():
    gains = set()
    for _, old, _, new in families(only(add_link=1, initial_nodes=2), 200):
        changed = [pair for pair in new if new[pair] != old.get(pair)]
        assert len(changed) <= 1
        assert all(new[pair][1] for pair in changed)
        gains |= {pair in old for pair in changed}
    assert gains == {True, False}


def test_removing_a_link_takes_one_that_is_enabled():
    for _, old, _, new in families(only(remove_link=1, initial_nodes=2)):
        (pair,) = old.keys() - new.keys()
        assert old[pair][1]


def test_removing_a_node_takes_a_hidden_one_with_its_links():
    for old_nodes, old, nodes, new in families(only(remove_node=1, initial_nodes=3)):
        (node,) = old_nodes.keys() - nodes.keys()
        assert node < FIRST_OUTPUT
        assert new == {pair: link for pair, link in old.items() if node not in pair}


def test_toggling_flips_one_link():
    for _, old, _, new in families(only(toggle_link=1, initial_nodes=2)):
        assert sum(old[pair][1] != new[pair][1] for pair in old) == 1


def test_a_sparse_start_has_its_share_of_the_links():
    genomes = only(inputs=20, outputs=5, initial_density=0.1).create(9, np.random.default_rng(0))
    starts = {frozenset(genes(genomes, row)[1]) for row in range(9)}
    assert [len(links) for links in starts] == [10] * 9


def test_a_fixed_output_function_never_changes():
    variation = only(change_function=1, functions=["sine", "relu"], initial_nodes=1)
    seen = {(id < FIRST_OUTPUT, n[0]) for *_, ns, _ in families(variation) for id, n in ns.items()}
    assert seen == {(False, "tanh"), (True, "sine"), (True, "relu")}


def test_cppns_mutate_at_the_stated_rates():
    variation, _ = encoding(name="hyperneat", add_link=0, remove_link=0, add_node=0)
    rng = np.random.default_rng(0)
    parents = variation.create(2000, rng)
    children = variation.mutate(parents, rng)
    changed = {name: (parents[name] != children[name]).mean() for name in parents.columns}
    assert changed["links.weight"] == pytest.approx(0.1, abs=0.005)
    assert changed["nodes.function"] == pytest.approx(0.1 * 3 / 4, abs=0.007)
    assert not children["nodes.bias"].any()


def test_polynomial_steps_follow_their_density():
    steps = polynomial_steps(100_000, 10, np.random.default_rng(0))
    assert (steps > 0.1).mean() == pytest.approx(0.9**11 / 2, abs=0.004)
    assert (steps < -0.2).mean() == pytest.approx(0.8**11 / 2, abs=0.004)
