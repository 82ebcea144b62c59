import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from tests.offline import JobFailedError, Offline

SMALL = {"algorithm": {"population": 8}, "stop": {"generations": 1}}


class Recorder(gymnasium.Env):
    """It never ends by itself."""

    def __init__(self, observations, actions, seen, reward=1):
        self.observation_space, self.action_space = observations, actions
        self.seen, self.reward = seen, reward

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.seen(action)
        return self.observation_space.sample(), self.reward, False, False, {}


@pytest.mark.parametrize(
    ("observations", "actions", "shape"),
    [
        (spaces.Box(-9, 9, (2, 3)), spaces.Box(np.float32([2, -50]), np.float32([4, 0])), (6, 2)),
        (spaces.Discrete(5, start=3), spaces.Discrete(3, start=-1), (5, 3)),
        (
            spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]),
            spaces.MultiDiscrete([2, 3]),
            (3, 5),
        ),
        (spaces.Box(-1, 1, (2,)), spaces.MultiBinary(3), (2, 3)),
        (spaces.Box(-1, 1, (2,)), spaces.Box(-np.inf, np.inf, (2, 2)), (2, 4)),
        (spaces.Box(-1, 1, (2,)), spaces.Box(0, 10, (1,), np.int64), (2, 1)),
    ],
)
def test_actions_are_valid_and_spread_over_their_space(monkeypatch, observations, actions, shape):
    seen = []

    def make(**options):
        return Recorder(observations, actions, seen.append, **options)

    monkeypatch.setitem(
        gymnasium.registry, "R-v0", gymnasium.envs.registration.EnvSpec("R-v0", make)
    )
    task = {"name": "gym", "env": "R-v0", "max_steps": 4, "options": {"reward": 2}}
    run = Offline({"task": task}, **SMALL)
    assert (run.plan.task.inputs, run.plan.task.outputs) == shape
    assert run.evolve().best_fitness == 8
    assert all(actions.contains(action) for action in seen)
    assert np.ptp(seen, axis=0).min() > 0
    if isinstance(actions, spaces.Box) and actions.is_bounded():
        assert (np.ptp(seen, axis=0) > 0.6 * (actions.high - actions.low)).all()


def test_cartpole_is_solved_by_default_and_tested_on_100_episodes():
    means = []
    for seed in (1, 2, 3):
        run = Offline({"task": "gym"}, seed)
        evolution = run.evolve()
        findings = run.finalize(evolution)
        assert evolution.generation < 30
        assert len(findings.arrays["returns"]) == 100
        assert findings.metrics["mean_return"] == findings.arrays["returns"].mean()
        means.append(findings.metrics["mean_return"])
    assert np.median(means) >= 475


@pytest.mark.parametrize(
    ("env", "message"), [("cartpole", 'Did you mean "CartPole-v'), ("this:Env", "isn't registered")]
)
def test_only_a_registered_id_is_made_and_nothing_is_imported(env, message):
    with pytest.raises(JobFailedError, match=message):
        Offline({"task": {"name": "gym", "env": env}})
    assert "this" not in sys.modules
