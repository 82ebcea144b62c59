"""A result is of one moment, and can be kept."""

import pickle

import pandas
import pytest

import cladon
from cladon.protocol.connection import ClientFile
from tests.service.tasks import logged
from tests.tasks import POINTS


def earned(network):
    return (network(POINTS)[:, 0] * [-1, 1, 1, -1] > 0).mean()


def test_a_result_is_of_one_moment(calm):
    study = calm.client.submit(logged(0, population=2)).wait()
    early, stored = study.best, cladon.open(calm.state, study.id).best
    late = study.extend(generations=200).wait().best
    assert late.best_fitness > early.best_fitness
    for run in (early, stored, late):
        assert earned(run.network) == run.best_fitness == run.history["best_fitness"][-1]
    assert stored.population["fitness"].max() == early.best_fitness
    with pytest.raises(cladon.InputError, match="has gone on since this result was taken"):
        early.population  # noqa: B018


def test_a_running_studys_network_is_the_one_with_its_best_fitness(calm):
    study = calm.client.submit(logged(40, population=2, seconds=0.01))
    seen = [(s.best, s.best.network) for s in study.watch() if s.runs[0].evaluations]
    assert any(run.status == "running" and run.digest is None for run, _ in seen)  # none stored yet
    assert all(earned(network) == run.best_fitness for run, network in seen)


def test_results_pickle_whole_and_without_the_token(calm):
    live = calm.client.submit(logged(2)).wait()
    for study in (live, cladon.open(calm.state, live.id)):
        assert ClientFile.read(calm.state).token.encode() not in pickle.dumps(study)
        again = pickle.loads(pickle.dumps(study))
        assert (again.to_json(), again.experiment) == (study.to_json(), study.experiment)
        run = pickle.loads(pickle.dumps(study.best))
        network = pickle.loads(pickle.dumps(run.network))
        assert network([1, 1]) == study.best.network([1, 1])
        assert run.history["generation"].tolist() == [0, 1, 2]
        with pytest.raises(cladon.InputError, match=r"use pandas\.DataFrame\(table\.rows"):
            pandas.DataFrame(run.population)
        frame = pandas.DataFrame(run.population.rows())
        assert list(frame) == list(run.population) == list(dict(run.population))
        assert frame["fitness"].tolist() == study.best.population["fitness"].tolist()
