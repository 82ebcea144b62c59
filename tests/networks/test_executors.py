import json
import tracemalloc

import numpy as np
import pytest

from cladon.networks.arrays import query
from cladon.networks.functions import FUNCTIONS
from cladon.networks.network import Network, each_network
from cladon.networks.probe import probe
from cladon.networks.stepping import respond
from cladon.protocol.errors import InputError
from cladon.protocol.table import concatenate
from tests.oracles.graphs import drift, encoding, run

DYNAMICS = ["feed-forward", "recurrent", "ctrnn"]
POINTS = np.random.default_rng(0).normal(size=(7, 3))


def evolved(dynamics="feed-forward", **table):
    mixed = {"functions": list(FUNCTIONS), "output_function": "any", "max_weight": 1.5}
    variation, develop = encoding(name="neat", dynamics=dynamics, gain=1.3, **mixed | table)
    genomes = drift(variation)
    return genomes, develop(genomes)


@pytest.mark.parametrize("dynamics", DYNAMICS)
def test_compiled_steps_follow_the_genome(dynamics):
    genomes, networks = evolved(dynamics)
    for row, network in enumerate(each_network(networks)):
        expected = run(genomes, row, 2, POINTS, dynamics == "ctrnn", 1.3)
        for _ in range(2):
            np.testing.assert_allclose([network(point) for point in POINTS], expected, atol=1e-9)
            network.reset()


def test_array_operations_agree_with_compiled_steps():
    _, networks = evolved()
    for row, expected in enumerate(respond(networks, POINTS)):
        np.testing.assert_allclose(query(networks, row, list(POINTS.T)), expected.T, atol=1e-12)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_torch_queries_broadcast_and_stay_on_their_device(device):
    torch = pytest.importorskip("torch")
    _, networks = evolved()
    inputs = [POINTS[:, :1], POINTS[:5, 1], np.array(1.0)]
    points = np.stack(np.broadcast_arrays(*inputs), axis=-1).reshape(-1, 3)
    tensors = [torch.tensor(array, dtype=torch.float32, device=device) for array in inputs]
    for row, expected in enumerate(respond(networks, points)):
        (out,) = query(networks, row, tensors, torch, outputs=[1])
        assert (out.shape, out.dtype, out.device.type) == ((7, 5), torch.float32, device)
        if device == "cpu":
            np.testing.assert_allclose(out.numpy().ravel(), expected[:, 1], atol=1e-4)


@pytest.mark.parametrize("dynamics", DYNAMICS)
def test_rows_given_together_have_separate_memories(dynamics):
    _, networks = evolved(dynamics)
    sequences = np.random.default_rng(1).normal(size=(4, 2, 19, 3))
    together, alone = Network(networks, 3), Network(networks, 3)
    answers = np.array([together(rows) for rows in sequences])
    np.testing.assert_array_equal(answers[:, 1, 17], [alone(x) for x in sequences[:, 1, 17]])


@pytest.mark.parametrize("count", [0, 1, 16, 37])
def test_a_point_gets_the_same_answer_alone_among_rows_and_in_a_batch(count):
    _, networks = evolved()
    points = np.random.default_rng(count).normal(size=(3, count)).T
    points.flags.writeable = False
    for network, expected in zip(each_network(networks), respond(networks, points), strict=True):
        np.testing.assert_array_equal(network(points), expected)
        np.testing.assert_array_equal(np.reshape([network(x) for x in points], (-1, 2)), expected)


def test_a_recurrent_network_asks_for_a_reset_before_another_shape():
    network = Network(evolved("recurrent")[1])
    network(POINTS)
    with pytest.raises(InputError, match=r"shape \(7, 3\). Call reset\(\)"):
        network(POINTS[0])
    with pytest.raises(InputError, match=r"shape \(\.\.\., 3\), not \(2,\)"):
        network([1, 2])


@pytest.mark.parametrize("dynamics", ["recurrent", "ctrnn"])
def test_loops_with_large_weights_never_overflow(dynamics):
    large = {"max_weight": 1e6, "initial_weight": 1e6, "add_link": 1}
    _, networks = evolved(dynamics, functions=["identity", "relu"], **large)
    ends = [[network(POINTS[0]) for _ in range(1000)][-1] for network in each_network(networks)]
    assert abs(np.array(ends)).max() == 1e9


@pytest.mark.parametrize("name", ["neat", "hyperneat"])
@pytest.mark.parametrize("dynamics", DYNAMICS)
def test_a_document_gives_the_same_answers_as_its_network(name, dynamics):
    variation, develop = encoding(name=name, dynamics=dynamics)
    for network in each_network(develop(drift(variation))):
        copy = Network.from_document(json.loads(json.dumps(network.to_document())))
        assert copy.dynamics == dynamics
        np.testing.assert_array_equal([copy(x) for x in POINTS], [network(x) for x in POINTS])


@pytest.mark.parametrize("dynamics", DYNAMICS)
def test_the_probe_holds_each_input_for_five_steps_from_a_clear_state(dynamics):
    genomes, networks = evolved(dynamics, functions=["tanh", "sine"])
    for row, bits in enumerate(probe(networks)):
        held = [run(genomes, row, 2, [x] * 5, dynamics == "ctrnn", 1.3) for x in np.eye(3)]
        np.testing.assert_array_equal(bits, np.ravel(held) > 0)


def test_one_large_genome_costs_memory_for_its_own_size_only():
    rng = np.random.default_rng(0)
    small, develop = encoding(100, 50, name="neat", initial_density=0.002)
    large, _ = encoding(100, 50, name="neat")
    genomes = concatenate([small.create(200, rng), large.create(1, rng)])
    assert np.diff(genomes.offsets["links"]).max() == 5000
    respond(develop(small.mutate(genomes, rng)), np.ones((1, 100)))  # compiles
    tracemalloc.start()
    respond(develop(small.mutate(genomes, rng)), np.ones((1, 100)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 201 * 5000 * 8 / 2  # half of one column padded to the largest
