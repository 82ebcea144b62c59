"""Mistakes that users make, each of which gets a message that names the cause."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec

import cladon
from tests.offline import JobFailedError, Offline

SMALL = {"algorithm": {"population": 8}, "stop": {"generations": 1}}


class Fit(cladon.Task):
    inputs = outputs = 1

    def __init__(self, *given):
        if given:
            super().__init__(*given)

    def score(self, net):
        return 0


def gym(env):
    return {"task": {"name": "gym", "env": env}}


@pytest.mark.parametrize(
    ("experiment", "changes", "message"),
    [
        (Fit, {"stop": "100"}, 'stop must be a table, as {"generations": 100}, not "100".'),
        (Fit, {"stop": 100}, "stop must be a table"),
        (Fit, {"treatments": {"a": {"stop": "100"}}}, "treatments.a.stop must be a table"),
        (Fit, {"stop": lambda run: True}, "stop can't be <lambda>: an experiment holds data"),
        (Fit, {"objectives": [len]}, "objectives[0] can't be len"),
        (Fit, {"task": {"shape": np.tanh}}, "task.shape can't be tanh"),
        ({"task": len}, {}, "put @cladon.task"),
        (Fit(), {}, "Pass the class Fit, not an instance"),
        ({"task": Fit()}, {}, "Pass the class Fit, not an instance"),
        ({"task": "Fit"}, {"tasks": [Fit()]}, "Pass the class Fit, not an instance"),
        (gym(CartPoleEnv()), {}, "task.env takes the id of an environment"),
        (gym(CartPoleEnv), {}, "task.env takes the id of an environment"),
        (gym(lambda: CartPoleEnv()), {}, "gymnasium.register("),
    ],
)
def test_code_in_the_place_of_data_is_refused_by_name(tmp_path, experiment, changes, message):
    with pytest.raises(cladon.InputError) as raised:
        cladon.run(experiment, state=tmp_path / "state", workers=1, **changes)
    assert message in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("parts", [["x" * 300], ["x" * 200] * 3, ["x" * 200] * 30])
def test_a_state_path_that_is_too_long_is_called_so(tmp_path, parts):
    with pytest.raises(cladon.InputError, match=r"name too long|Use a shorter one"):
        cladon.run(Fit, state=tmp_path.joinpath(*parts), workers=1)
    with pytest.raises(cladon.InputError, match="isn't a state folder"):
        cladon.open(tmp_path.joinpath(*parts))


class Quirky(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, shape=(2,), old_reset=False, old_step=False, reward=1.0):
        self.observation_space = spaces.Box(0, 1, shape)
        self.seen, self.old_reset, self.old_step = np.zeros(shape), old_reset, old_step
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        return self.seen if self.old_reset else (self.seen, {})

    def step(self, action):
        return (self.seen, self.reward, True, *[False] * (not self.old_step), {})


def evolve(monkeypatch, **quirks):
    monkeypatch.setitem(gymnasium.registry, "Q-v0", EnvSpec("Q-v0", Quirky, kwargs=quirks))
    run = Offline(gym("Q-v0"), **SMALL)
    return run.evolve().best_fitness, run.errors


@pytest.mark.parametrize(
    ("quirks", "message"),
    [
        ({"old_reset": True}, "reset() of Q-v0 must return (observation, info)"),
        ({"old_step": True}, "step() of Q-v0 must return (observation, reward, terminated,"),
        ({"shape": (210, 160, 3)}, "have 210 x 160 x 3 = 100,800 values, and a network takes"),
        ({"reward": np.ma.masked}, "returned nan as its fitness"),
        ({"reward": "1"}, "returned '1' as its reward"),
    ],
)
def test_an_environment_that_breaks_gymnasiums_rules_is_told_which(monkeypatch, quirks, message):
    try:
        error = evolve(monkeypatch, **quirks)[1][0]
    except JobFailedError as refusal:
        error = str(refusal)
    assert message in error
    assert "Traceback" not in error


@pytest.mark.parametrize("reward", [np.array([2.0]), np.float32(2), 2])
def test_a_reward_may_be_any_single_number(monkeypatch, reward):
    assert evolve(monkeypatch, reward=reward) == (2, [])


def test_breakpoint_says_why_it_cannot_stop(tmp_path):
    stops = cladon.task(inputs=1, outputs=1, name="stops")(lambda net: breakpoint())
    with pytest.raises(cladon.RunError, match=r"breakpoint\(\) can't stop in a worker's process"):
        cladon.run(stops, state=tmp_path, workers=1)


def test_a_loss_that_reaches_its_stop_at_once_is_pointed_out(tmp_path):
    loss = cladon.task(inputs=1, outputs=1, name="loss")(lambda net: (net([1])[0] - 0.5) ** 2)
    with pytest.warns(UserWarning, match="Cladon maximises fitness: for a loss, return its neg"):
        assert not cladon.run(
            loss, state=tmp_path, workers=1, stop={"fitness": 0.01}
        ).best.generations
