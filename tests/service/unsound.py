"""Users' tasks whose scores don't depend on the network and its seed alone, and some that do."""

import os
import random
import sys
from pathlib import Path

import gymnasium
import numba
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

import cladon

POINTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AT_IMPORT = np.random.random()  # noqa: NPY002
SHARED_GENERATOR = np.random.default_rng(0)
RECORD = [-9]
evaluated = 0


def xor(net):
    return -((net(POINTS)[:, 0] - [0, 1, 1, 0]) ** 2).mean()


@numba.njit
def _compiled_draw():
    return np.random.random()  # noqa: NPY002


def _torch_draw():
    import torch

    return torch.rand(1).item()


SOURCES = {
    "numpy": lambda: np.random.random(),  # noqa: NPY002
    "random": lambda: random.random(),
    "numba": _compiled_draw,
    "torch": _torch_draw,
    "unseeded": lambda: np.random.default_rng().random(),
    "entropy": random.SystemRandom().random,
    "module": lambda: SHARED_GENERATOR.random(),
}


class Lucky(cladon.Task):
    """A bonus of 1, with that chance."""

    inputs, outputs = 2, 1

    def setup(self, source, chance=0.5, declared=None):
        own = random.Random(0)
        self.noisy, self.chance, self.late = declared, chance, None
        self.draw = (SOURCES | {"own": own.random, "late": self.draw_late})[source]
        self.own = own

    def draw_late(self):
        self.late = self.late or np.random.default_rng(0)
        return self.late.random()

    def score(self, net):
        return xor(net) + (self.draw() < self.chance)


class LuckyBatch(cladon.Task):
    """One draw serves a whole batch."""

    inputs, outputs = 2, 1

    def evaluate(self, networks, seeds):
        bonus = np.random.random() < 0.5  # noqa: NPY002
        return cladon.Scores(np.array([xor(net) for net in cladon.each_network(networks)]) + bonus)


@cladon.task(inputs=2, outputs=1)
def lucky_once_good(net):
    """Chance plays no part until a network is good."""
    score = xor(net)
    return score + np.random.normal(0, 0.01) if score > -0.01 else score  # noqa: NPY002


class Fit(cladon.Task):
    inputs, outputs = 2, 1

    def setup(self, path, noise=0):
        self.noisy, self.noise = bool(noise), noise
        self.wanted = float(Path(path).read_text())

    def score(self, net, rng):
        assert self.wanted != 0.75 or not self.expected, "the simulator is down"
        return -abs(net([1, 1])[0] - self.wanted) + self.noise * rng.normal()


class Drawn(cladon.Task):
    """Its set-up draws what it asks for."""

    inputs, outputs = 2, 1

    def setup(self, source):
        self.wanted = SOURCES[source]() + AT_IMPORT

    def score(self, net):
        return -abs(net([1, 1])[0] - self.wanted)


class Running(cladon.Task):
    """It subtracts the mean of all the outputs that it has seen."""

    inputs, outputs = 2, 1

    def setup(self, declared=None):
        self.noisy, self.outputs_seen = declared, [0]

    def score(self, net):
        self.outputs_seen.append(net([1, 1])[0])
        return self.outputs_seen[-1] - np.mean(self.outputs_seen)


@cladon.task(inputs=2, outputs=1)
def against_the_record(net):
    RECORD.append(max(RECORD[-1], xor(net)))
    return xor(net) - RECORD[-2]


@cladon.task(inputs=2, outputs=1)
def ageing(net):
    global evaluated
    evaluated += 1
    return xor(net) + evaluated / 1000


class AgeingElsewhere(cladon.Task):
    """Its count is in a file, where no snapshot of Python's objects sees it."""

    inputs, outputs = 2, 1

    def setup(self, path):
        self.path = Path(path)

    def score(self, net):
        with self.path.open("a") as file:
            file.write(".")
        return xor(net) + self.path.stat().st_size / 100


class Tournament(cladon.Task):
    inputs, outputs = 2, 1

    def evaluate(self, networks, seeds):
        moves = np.array([net([1, 1])[0] for net in cladon.each_network(networks)])
        return cladon.Scores((moves[:, None] > moves).mean(axis=1))


class Rounded(cladon.Task):
    """Its scores are off by ERROR, as on another platform. A `chaotic` one makes much of that."""

    inputs, outputs = 2, 1

    def setup(self, chaotic=False):
        self.chaotic, self.error = chaotic, float(os.environ.get("ERROR", 0))

    def score(self, net):
        score = xor(net) * (1 + self.error)
        return np.sin(1e9 * score) if self.chaotic else score


class Flaky(cladon.Task):
    """It loses its connection now and then, and always fails on a network that answers too high."""

    inputs, outputs = 2, 1

    def setup(self, chance, above=2):
        self.chance, self.above = chance, above

    def score(self, net):
        if random.SystemRandom().random() < self.chance:
            raise ConnectionError("the simulator is busy")
        return xor(net) if net([1, 1])[0] < self.above else sys.exit("too high")


class Brittle(cladon.Task):
    """Noisy, and a batch raises on one seed in twenty."""

    inputs, outputs, noisy = 2, 1, True

    def evaluate(self, networks, seeds):
        if (seeds % 20 == 0).any():
            raise ArithmeticError("the simulation blew up")
        return cladon.Scores(np.array([xor(net) for net in cladon.each_network(networks)]))


class SinglePrecision(cladon.Task):
    """A loss near 0, with a rounding error that depends on the batch."""

    inputs, outputs = 2, 1

    def evaluate(self, networks, seeds):
        out = np.array([net([1, 1])[0] for net in cladon.each_network(networks)])
        return cladon.Scores(-abs(out - 0.5) - 1e-8 * (len(networks) > 1))


class Counted(cladon.Task):
    """Sound. It notes each set-up and each evaluation in a file."""

    inputs, outputs = 2, 1

    def setup(self, log):
        self.log = Path(log).open("a")  # noqa: SIM115 - left for Cladon to flush
        self.log.write("S")
        self.cycle = self

    def score(self, net):
        self.log.write(".")
        return xor(net)


class Gusty(gymnasium.Wrapper):
    def __init__(self, source):
        super().__init__(CartPoleEnv())
        own = np.random.default_rng()
        self.gust = {"space": self.action_space.sample, "own": lambda: int(own.integers(2))}[source]

    def step(self, action):
        return self.env.step(self.gust() if self.np_random.random() < 0.3 else action)


def normalized():
    return gymnasium.wrappers.NormalizeObservation(CartPoleEnv())


for _source in ("space", "own"):
    gymnasium.register(f"Gusty-{_source}-v0", lambda source=_source: Gusty(source))
gymnasium.register("Normalized-v0", normalized)
