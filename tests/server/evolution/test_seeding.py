import numpy as np
import pytest

import cladon
from cladon.networks.champions import champion_document
from cladon.protocol.reading import parse_experiment
from tests.offline import Offline

POINTS = np.random.default_rng(0).normal(size=(6, 3))
ENCODINGS = {
    "layered": {"name": "layered", "hidden": [4, 3]},
    "continuous": {"name": "layered", "continuous": True},
    "neat": {},
    "recurrent": {"dynamics": "recurrent"},
    "ctrnn": {"dynamics": "ctrnn", "gain": 3},
    "hyperneat": {"name": "hyperneat"},
}


@cladon.task(inputs=3, outputs=2, defaults={"algorithm": {"population": 16}})
def follow(net):
    return -sum(((net(point) - point[:2].clip(-1, 1)) ** 2).sum() for point in POINTS)


def champion(encoding, **changes):
    objectives = ["modular-diversity", "behavioral-diversity", "connection-cost"]
    run = Offline(follow, encoding=encoding, objectives=objectives, stop={"generations": 15})
    evolution = run.evolve()
    assert evolution.best_fitness > run.generations[0].champion["fitness"][0]
    return champion_document(run.plan, evolution.state.champion), evolution.best_fitness


@pytest.mark.parametrize(
    ("first", "second"),
    [*((name, name) for name in ENCODINGS), ("layered", "neat"), ("hyperneat", "recurrent")],
)
def test_every_encoding_evolves_and_a_run_starts_from_its_champion(tmp_path, first, second):
    document, fitness = champion(ENCODINGS[first])
    cladon.Champion.from_document(document).save(path := tmp_path / "champion.json")
    run = Offline(follow, 2, encoding=ENCODINGS[second], start_from=path, stop={"generations": 2})
    assert run.evolve().generation == 2
    population = run.generations[0].population
    assert population["fitness"][population["id"] == 0] == pytest.approx([fitness], abs=1e-9)
    assert len(set(population["fitness"])) > 4


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("neat", "layered", "start_from[0] doesn't fit this layered encoding"),
        ("ctrnn", "neat", 'is ctrnn, but encoding.dynamics is "feed-forward"'),
        ("neat", "hyperneat", "has 3 inputs and 2 outputs, but this encoding's CPPN has 5 and"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_before_any_evaluation(first, second, message):
    run = Offline(follow, encoding=ENCODINGS[second], start_from=champion(ENCODINGS[first])[0])
    with pytest.raises(cladon.InputError) as raised:
        run.evolve()
    assert message in str(raised.value)
    assert not run.asked


def test_a_coordinator_reads_no_file_that_an_experiment_names(tmp_path):
    cladon.Champion.from_document(champion({})[0]).save(path := tmp_path / "champion.json")
    with pytest.raises(cladon.InputError, match=r"start_from\[0\] must be a table"):
        parse_experiment(b'{"task": "T", "start_from": ["%s"]}' % bytes(path))
