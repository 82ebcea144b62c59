import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cladon
from tests.offline import Offline

ALGORITHMS = [
    {"name": "nsga2", "population": 12},
    {"name": "steady-state", "population": 12, "step": 5, "lag": 2},
    {"name": "neat", "population": 12},
    {"name": "steady-state", "population": 12, "step": 5},
]
each_algorithm = pytest.mark.parametrize(
    "algorithm", ALGORITHMS, ids=lambda a: str(len(a)) + a["name"]
)


@cladon.task(inputs=1, outputs=1)
def dice(net, rng):
    return np.random.default_rng([rng.integers(2**32), net([1]).view(np.uint64)[0]]).random()


@cladon.task(inputs=1, outputs=1)
def aim(net, rng, failures=0):
    """Half of the noise is the seed's, and half each network's own."""
    if rng.random() < failures:
        raise ValueError("an unlucky seed")
    miss = abs(net([1])[0] - 0.5)
    return rng.normal(0, 0.1) + (dice(net, rng) - 0.5) / 3 - miss


@each_algorithm
def test_pure_noise_is_confirmed_near_its_mean_and_never_reaches_a_fitness(algorithm):
    stop, scores = {"generations": 20, "fitness": 0.6}, []
    for seed in range(5):
        evolution = Offline(dice, seed, algorithm=algorithm, stop=stop).evolve()
        assert evolution.generation == 20
        scores.append(evolution.best_fitness)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)


@each_algorithm
def test_a_fitness_that_is_truly_reached_stops_the_run(algorithm):
    run = Offline(aim, algorithm=algorithm, stop={"fitness": -0.15})
    evolution = run.evolve()
    assert evolution.generation < 50
    assert evolution.best_fitness >= -0.15
    assert run.generations[-1].champion["id"] == evolution.state.champion["id"]


@each_algorithm
def test_those_compared_share_a_seed_that_no_other_generation_or_contest_had(algorithm):
    run = Offline(aim, algorithm=algorithm, stop={"generations": 7})
    evolution = run.evolve()
    seeds = [set(generation.population["seed"]) for generation in run.generations]
    assert [generation.number for generation in run.generations] == list(range(8))
    assert [len(own) for own in seeds] == [1] * 8
    contests = [set(rows["seed"]) for rows in run.asked if len(set(rows["seed"])) > 1]
    assert len(set.union(*seeds, *contests)) == 8 + sum(map(len, contests))
    ids = np.concatenate([rows["id"] for rows in run.asked])
    assert sorted(ids) == list(range(evolution.evaluations))


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from(ALGORITHMS[:3]))
def test_order_restarts_and_an_extension_leave_the_digest_alone(seed, algorithm):
    def run(generations):
        return Offline(aim, seed, algorithm=algorithm, stop={"generations": generations})

    calm, wild = run(6).evolve(), run(6).evolve(np.random.default_rng(seed))
    assert (wild.digest(), wild.best_fitness) == (calm.digest(), calm.best_fitness)
    assert run(6).evolve(state=run(3).evolve().state).digest() == calm.digest()


@each_algorithm
@pytest.mark.parametrize("budget", [108, 200, 333])
def test_second_trials_count_towards_a_budget_that_is_never_passed(algorithm, budget):
    run = Offline(aim, algorithm=algorithm, stop={"evaluations": budget})
    evolution = run.evolve()
    assert budget - 108 <= evolution.evaluations == sum(map(len, run.asked)) <= budget
    assert evolution.best_fitness is not None


@each_algorithm
def test_a_seed_on_which_all_fail_costs_no_survivor(algorithm):
    run = Offline(aim, 2, task={"failures": 0.3}, algorithm=algorithm, stop={"generations": 15})
    evolution = run.evolve()
    assert evolution.generation == 15
    assert evolution.state.failed > 24
    assert all(np.isfinite(g.population["fitness"]).all() for g in run.generations)
