import networkx as nx
import numpy as np
import pytest

from cladon.networks.development import development
from cladon.networks.network import Network
from cladon.server.evolution.variation import variation
from cladon.workers.tasks.retina import PATTERNS, RetinaTask
from tests.oracles.selection import layered_outputs
from tests.plans import retina_evaluator, retina_plan


def evaluated(plan, count=60):
    genomes = variation(plan).create(count, np.random.default_rng(5))
    rows = genomes.with_columns({"id": np.arange(count), "seed": np.arange(count)})
    return rows, retina_evaluator(plan).evaluate(rows)[0]


def is_target(pattern):
    return pattern % 16 in {1, 4, 5, 7, 11, 13, 14, 15} and pattern // 16 in {
        *(2, 7, 8, 10, 11, 13, 14, 15)
    }


@pytest.mark.parametrize(
    ("encoding", "binary"),
    [
        ({}, True),
        ({"hidden": [40, 3]}, True),
        ({"hidden": []}, True),
        ({"hidden": [70], "weights": [2], "initial_links": [630, 630]}, False),  # int8 would wrap
        ({"gain": 1.5, "weights": [-1.37, 0.61], "biases": [0.173]}, False),
    ],
)
def test_fitness_and_behaviour_are_those_of_a_float_tanh_network(encoding, binary):
    plan = retina_plan(encoding=encoding)
    rows, results = evaluated(plan)
    assert development(plan)(rows).binary == binary
    settings = plan.settings.encoding
    points = [[1 if pattern >> bit & 1 else -1 for bit in range(8)] for pattern in range(256)]
    for row in range(len(rows)):
        genome = rows["links"][row], rows["biases"][row]
        out = layered_outputs(settings, settings.layers(plan.task), *genome, points)[:, 0]
        right = [out[s] > 0 if is_target(s) else out[s] < 0 for s in range(256)]
        assert results["fitness"][row] == np.mean(right)
        assert (np.unpackbits(results["behavior"][row]) == (out > 0)).all()


def test_an_output_of_zero_is_always_wrong():
    plan = retina_plan(encoding={"biases": [0], "initial_links": [0, 0]})
    assert not evaluated(plan)[1]["fitness"].any()


def test_the_non_modular_variant_draws_64_targets_from_the_seed():
    settings = retina_plan(task={"name": "retina", "variant": "non-modular"}).settings.task
    first, again, other = (RetinaTask(settings, seed, "cpu").targets for seed in (1, 1, 2))
    assert first.sum() == other.sum() == 64
    assert (first == again).all()
    assert (first != other).any()


def test_a_worker_returns_only_what_the_objectives_need():
    assert evaluated(retina_plan())[1].columns.keys() == {"id", "fitness", "behavior"}


def test_results_agree_with_the_champions_document():
    plan = retina_plan(objectives=["q-modularity", "connection-cost"])
    rows, results = evaluated(plan)
    networks = development(plan)(rows)
    for row in range(len(rows)):
        document = Network(networks, row).to_document()
        graph = nx.DiGraph((link["source"], link["target"]) for link in document["links"])
        modules = {}
        for node in document["nodes"]:
            modules.setdefault(node["module"], set()).add(node["id"])
            graph.add_node(node["id"])
        if graph.edges:
            expected = nx.community.modularity(graph, modules.values())
            assert results["q"][row] == pytest.approx(expected)
        inputs = [node["module"] for node in document["nodes"][:8]]
        assert results["modules"][row, :8].tolist() == inputs
        behavior = Network.from_document(document)(PATTERNS)[:, 0] > 0
        assert (np.packbits(behavior) == results["behavior"][row]).all()


def test_connection_cost_is_the_sum_of_squared_lengths():
    plan = retina_plan(objectives=["connection-cost"], encoding={"initial_links": [106, 106]})
    xs = [np.arange(-3.5, 4), np.arange(-3.5, 4), [-2, -1, 1, 2], [-1, 1], [0]]
    expected = sum((a - b) ** 2 + 1 for y in range(4) for a in xs[y] for b in xs[y + 1])
    assert (evaluated(plan)[1]["cost"] == expected).all()
