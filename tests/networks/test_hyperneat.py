import numpy as np
import pytest

from cladon.networks import hyperneat
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from tests.oracles.graphs import drift, encoding, run

EYES = {"name": "eyes", "role": "input", "positions": [[-1, 1], [0.2, 1], [1, 0.5]]}
CORE = {"name": "core", "grid": [[-1, 1], [-0.5, 0.5]], "sources": ["core", "eyes"]}
LEGS = {"name": "legs", "role": "output", "grid": [[-1, 1], [-1]], "sources": ["eyes", "core"]}
POSITIONS = [*EYES["positions"], [-1, -0.5], [-1, 0.5], [1, -0.5], [1, 0.5], [-1, -1], [1, -1]]
NEURONS = {"eyes": range(3), "core": range(3, 7), "legs": range(7, 9)}
PAIRS = [("eyes", "core"), ("core", "core"), ("eyes", "legs"), ("core", "legs")]
TABLE = {"name": "hyperneat", "dynamics": "ctrnn", "substrate": [LEGS, EYES, CORE]}


@pytest.mark.parametrize("apart", [True, False])
def test_a_substrate_matches_a_query_for_each_link_and_neuron(apart, monkeypatch):
    monkeypatch.setattr(hyperneat, "_QUERIES_AT_ONCE", 100)
    variation, develop = encoding(**TABLE, multi_spatial=apart, add_node=0.3, add_link=0.5)
    genomes = drift(variation, 5)
    networks, outputs = develop(genomes), 12 if apart else 4
    for row in range(5):
        network, links = networks.one(row), []
        for pair, (a, b) in enumerate(PAIRS):
            for source, target in ((s, t) for s in NEURONS[a] for t in NEURONS[b]):
                out = run(genomes, row, outputs, [[*POSITIONS[source], *POSITIONS[target], 1]])[0]
                weight, expression = out[2 * pair * apart :][:2]
                links += [(target, source, 2 * weight)] * int(expression > 0)
        found = np.column_stack([network.target, network.source, network.weight])
        np.testing.assert_allclose(found, np.reshape(sorted(links), (-1, 3)), atol=1e-12)
        for neuron in range(3, 9):
            out = run(genomes, row, outputs, [[*POSITIONS[neuron], 0, 0, 1]])[0]
            bias, tau = out[-4:-2] if apart and neuron < 7 else out[-2:]
            assert network.bias[neuron] == pytest.approx(2 * bias)
            assert network.tau[neuron] == pytest.approx(3.5 + 2.5 * tau)


def test_the_locality_seed_expresses_exactly_the_short_links():
    variation, develop = encoding(**TABLE, locality=[0])
    network = develop(drift(variation, 3, generations=0)).one(2)
    possible = {(s, t) for a, b in PAIRS for s in NEURONS[a] for t in NEURONS[b]}
    short = {(s, t) for s, t in possible if abs(POSITIONS[s][0] - POSITIONS[t][0]) < 0.83}
    assert set(zip(network.source, network.target, strict=True)) == short != possible


def test_a_task_without_a_substrate_gets_three_rows():
    variation, develop = encoding(5, 1, name="hyperneat")
    networks = develop(drift(variation))
    assert networks.positions[:, 1].tolist() == [-1] * 5 + [0] * 5 + [1]
    assert (networks.source < networks.target).all()


def settings(table, inputs=3):
    task = Description(inputs=inputs, outputs=2, defaults={"encoding": TABLE})
    return Experiment(task={"name": "mine"}, encoding=table).settings("default", task)


def test_a_users_substrate_replaces_the_tasks_whole():
    own = [EYES, LEGS | {"sources": ["eyes"]}]
    chosen = settings({"substrate": own}).encoding
    assert [plane.name for plane in chosen.substrate] == ["eyes", "legs"]
    assert chosen.dynamics == "ctrnn"


def test_a_substrate_of_the_wrong_size_is_refused_with_both_numbers():
    with pytest.raises(InputError, match=r"has 3 neurons .* the task has 4 inputs"):
        settings({}, inputs=4)


@pytest.mark.parametrize(
    ("planes", "message"),
    [
        ([EYES, CORE, LEGS | {"sources": ["cor"]}], 'not a plane. Did you mean "core"'),
        ([EYES, CORE, CORE, LEGS], 'two planes named "core"'),
        ([EYES, CORE, LEGS | {"sources": ["eyes"]}], '"core" that feeds no other'),
        ([EYES, CORE, LEGS | {"sources": []}], r"substrate\[2\].sources is missing"),
        ([EYES | {"sources": ["core"]}, CORE, LEGS], "no link ends at an input"),
        ([EYES, CORE | {"grid": [[0, 1]]}, LEGS], '2 axes, but "core" has 1'),
        ([EYES | {"positions": [[0], [0, 1], [1]]}, CORE, LEGS], "mixes 1 and 2 coordinates"),
        ([EYES | {"grid": [[0]]}, CORE, LEGS], "can't stand beside positions"),
        ([EYES, CORE | {"grid": [list(range(999))] * 2}, LEGS], "use smaller planes"),
        ([EYES], '"eyes" that feeds no other'),
    ],
)
def test_an_inconsistent_substrate_is_refused(planes, message):
    with pytest.raises(InputError, match=message):
        settings({"substrate": planes})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"dynamics": "feed-forward"}, "which doesn't come before it"),
        ({"locality": [2]}, "names axis 2, but the substrate has 2"),
        ({"tau": [0.1, 2]}, "must be at least 1"),
        ({"output_function": "sin"}, r'^encoding.output_function must be .*"sine"'),
    ],
)
def test_settings_that_dont_fit_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        settings(table)
