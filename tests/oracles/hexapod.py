"""The hexapod's controller in plain numpy, its shape from its angles, and genomes to try on it."""

import numpy as np

from cladon.networks.development import development
from cladon.protocol.plan import Plan
from cladon.protocol.reading import read_experiment
from cladon.server.evolution.variation import variation
from cladon.workers.tasks.hexapod import robot


def hexapod_plan(engine, **changes):
    experiment = read_experiment({"task": {"name": "hexapod", "engine": engine}}, **changes)
    task = experiment.task_of("default").describe()
    return Plan(settings=experiment.settings("default", task), task=task, seed=0)


def random_networks(count, seed=0):
    plan = hexapod_plan("mujoco")
    return development(plan)(variation(plan).create(count, np.random.default_rng(seed)))


class Ctrnn:
    """One network of a batch as a dense matrix, from six senses to 18 target angles."""

    def __init__(self, network):
        size = len(network.bias)
        self.weights = np.zeros((size, size))
        self.weights[network.target, network.source] = network.weight
        self.bias, self.tau = network.bias, network.tau
        self.v, self.y = np.zeros(size), np.zeros(size)

    def __call__(self, senses):
        self.y[:6] = senses
        self.v += (-self.v + self.weights @ self.y) / self.tau
        self.y = np.tanh(5 * (self.v + self.bias))
        return robot.LOW + (self.y[-18:] + 1) / 2 * (robot.HIGH - robot.LOW)


def leg_points(leg, knee, lift, swing):
    """The hip, the knee and the foot in the torso's frame."""

    def towards(bearing, pitch):
        flat = np.cos(pitch)
        return np.array([flat * np.cos(bearing), flat * np.sin(bearing), -np.sin(pitch)])

    hip = 0.25 * towards(leg * np.pi / 3, 0)
    middle = hip + 0.45 * towards(leg * np.pi / 3 + swing, lift)
    return hip, middle, middle + 0.75 * towards(leg * np.pi / 3 + swing, lift + knee + np.pi / 2)
