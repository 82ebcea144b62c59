"""A run under a changed stop is the run that had it all along, or knows that it may not be."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cladon
from cladon.protocol.revision import reached
from cladon.server.evolution.course import would_differ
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
TARGET = {"fitness": st.sampled_from([None, None, -0.01, -1e-4, 0.05])}
STOPS = st.one_of(
    st.fixed_dictionaries({"generations": st.integers(0, 11)} | TARGET),
    st.fixed_dictionaries({"evaluations": st.integers(108, 500)} | TARGET),
)


def outcome(evolution):
    return evolution.digest(), evolution.best_fitness, evolution.evaluations


def revise(task, seed, algorithm, stops, pause_at=math.inf):
    """Whether the run says that it may end unlike a fresh one, and whether it does."""
    first, second = (
        Offline(task, seed, algorithm=algorithm | {"population": 12}, stop=stop) for stop in stops
    )
    evolution, stop = first.evolve(pause_at=pause_at), second.plan.settings.stop
    status = {
        "generations": evolution.generation,
        "evaluations": evolution.evaluations,
        "best_fitness": evolution.assured_fitness,
        "seconds": 1,
    }
    if not (evolution.finished and reached(stop, status)):
        evolution = second.evolve(state=evolution.state)
    return would_differ(first.plan, stop, status), outcome(evolution) != outcome(second.evolve())


@settings(max_examples=100)
@given(
    st.sampled_from([aim, calm_aim]),
    st.integers(0, 99),
    st.sampled_from(ALGORITHMS),
    st.tuples(STOPS, STOPS),
    st.just(math.inf) | st.integers(1, 300),
)
def test_a_run_that_ends_otherwise_than_a_fresh_one_says_so(task, seed, algorithm, stops, pause_at):
    says, differs = revise(task, seed, algorithm, stops, pause_at)
    assert says or not differs


LATER = {"generations": 12}


@pytest.mark.parametrize(
    ("task", "algorithm", "stops", "differs"),
    [
        (calm_aim, ALGORITHMS[0], ({"generations": 3}, LATER), False),
        (calm_aim, ALGORITHMS[0], ({"evaluations": 48}, LATER), False),
        (calm_aim, ALGORITHMS[0], ({"evaluations": 50}, LATER), True),
        (calm_aim, ALGORITHMS[0], ({"evaluations": 55}, {"generations": 3}), True),
        (calm_aim, ALGORITHMS[2], ({"generations": 3}, LATER), False),
        (calm_aim, ALGORITHMS[4], ({"generations": 3}, LATER), True),
        (calm_aim, ALGORITHMS[4], (LATER | {"fitness": -0.05}, LATER), False),
        (calm_aim, ALGORITHMS[5], ({"generations": 3}, LATER), True),
        (aim, ALGORITHMS[0], ({"generations": 5}, LATER), False),
        (aim, ALGORITHMS[4], ({"generations": 5}, LATER), False),
        (aim, ALGORITHMS[0], ({"generations": 7}, LATER), True),
        (aim, ALGORITHMS[0], (LATER | {"fitness": 0.05}, LATER), True),
        (aim, ALGORITHMS[0], ({"evaluations": 400}, LATER | {"evaluations": 400}), False),
    ],
)
def test_only_a_stop_that_changed_the_course_counts(task, algorithm, stops, differs):
    assert revise(task, 1, algorithm, stops) == (differs, differs)


@pytest.mark.parametrize(("seconds", "says"), [(0.5, True), (2, False)])
def test_a_limit_in_seconds_counts_if_the_run_has_passed_it(seconds, says):
    assert revise(calm_aim, 1, ALGORITHMS[0], (LATER, LATER | {"seconds": seconds}))[0] == says
