"""A run under a changed stop is the run that had it all along, or knows that it may not be."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladon
from cladon.server.evolution.loop import Evolution
from cladon.server.evolution.noise import NoisyEvolution
from tests.offline import Offline
from tests.server.evolution.test_noise import aim


@cladon.task(inputs=1, outputs=1)
def calm_aim(net):
    return -abs(net([1])[0] - 0.5)


ALGORITHMS = [
    {"name": "nsga2"},
    {"name": "neat"},
    *({"name": "steady-state", "step": step, "lag": lag} for step in (4, 5) for lag in (1, 2, 3)),
]
BUDGETS = st.one_of(
    st.fixed_dictionaries({"generations": st.integers(0, 11)}),
    st.fixed_dictionaries({"evaluations": st.integers(108, 500)}),
)


def outcome(evolution):
    return evolution.digest(), evolution.best_fitness, evolution.evaluations


def extend(task, seed, algorithm, *stops):
    """Whether the run says that it is bent, and whether it ends unlike a fresh one."""
    first, second = (
        Offline(task, seed, algorithm=algorithm | {"population": 12}, stop=stop) for stop in stops
    )
    state = first.evolve().state
    loop = NoisyEvolution if first.plan.task.noisy else Evolution
    bent = loop(second.plan, state).bent_by(first.plan.settings.stop)
    return bent, outcome(second.evolve(state=state)) != outcome(second.evolve())


@given(
    st.sampled_from([aim, calm_aim]),
    st.integers(0, 99),
    st.sampled_from(ALGORITHMS),
    BUDGETS,
    BUDGETS,
)
def test_a_run_that_ends_otherwise_than_a_fresh_one_says_so(task, seed, algorithm, first, second):
    bent, differs = extend(task, seed, algorithm, first, second)
    assert bent or not differs


@pytest.mark.parametrize(
    ("task", "algorithm", "first", "bent"),
    [
        (calm_aim, ALGORITHMS[0], {"generations": 3}, False),
        (calm_aim, ALGORITHMS[0], {"evaluations": 48}, False),
        (calm_aim, ALGORITHMS[0], {"evaluations": 50}, True),
        (calm_aim, ALGORITHMS[2], {"generations": 3}, False),
        (calm_aim, ALGORITHMS[4], {"generations": 3}, True),
        (calm_aim, ALGORITHMS[5], {"generations": 3}, True),
        (aim, ALGORITHMS[0], {"generations": 5}, False),
        (aim, ALGORITHMS[4], {"generations": 5}, False),
        (aim, ALGORITHMS[0], {"generations": 7}, True),
        (aim, ALGORITHMS[0], {"generations": 5, "fitness": -0.1}, True),
    ],
)
def test_only_a_stop_that_changed_the_course_bends_it(task, algorithm, first, bent):
    assert extend(task, 1, algorithm, first, {"generations": 12}) == (bent, bent)
