"""Any Gymnasium environment: fitness is an episode's return."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from cladon.networks.batch import Networks
from cladon.networks.network import Network
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError, closest
from cladon.protocol.schema import Document, show
from cladon.protocol.table import Array
from cladon.protocol.tasks import Gym
from cladon.workers.scoring import fresh_seeds
from cladon.workers.task import OWN_ENCODING, Findings, Task
from cladon.workers.version import version_of

MAX_STEPS = 1000  # for an environment with no limit of its own

_ENCODING: Document = OWN_ENCODING | {"initial_nodes": 3, "initial_bias": 0.1, "change_weight": 0.4}
# The largest output wins, and saturated ones would tie.
_CHOOSING: Document = {"initial_nodes": 0, "output_function": "identity"}


class GymTask(Task[Gym]):
    def __init__(self, settings: Gym, seed: int, device: str) -> None:
        super().__init__(settings, seed, device)
        # By its spec, since make() would import the module of an id like "module:Env".
        spec = gymnasium.registry.get(settings.env)
        if spec is None:
            meant = closest(settings.env, (id.lower() for id in gymnasium.registry), cutoff=0.6)
            fix = next(
                (f'Did you mean "{id}"? ' for id in gymnasium.registry if id.lower() == meant), ""
            )
            raise InputError(
                f"task.env is {show(settings.env)}, which isn't registered on the worker. {fix}For"
                " one of your own, add --task MODULE, naming the module that registers it."
            )
        self.spec = spec
        self.env = gymnasium.make(
            replace(spec, order_enforce=False),  # a wrapper less in every step
            max_episode_steps=settings.max_steps or spec.max_episode_steps or MAX_STEPS,
            disable_env_checker=True,
            **settings.options,
        )
        self.inputs, self.observe = _observer(self.env.observation_space)
        self.outputs, self.act = _actor(self.env.action_space)

    def describe(self) -> Description:
        chooses = isinstance(self.env.action_space, spaces.Discrete | spaces.MultiDiscrete)
        encoding = _ENCODING | (_CHOOSING if chooses else {})
        stop: Document = {"generations": 200}
        if self.spec.reward_threshold is not None:
            stop["fitness"] = float(self.spec.reward_threshold)
        return Description(
            inputs=self.inputs,
            outputs=self.outputs,
            noisy=True,
            version=version_of([self.spec.entry_point, self.spec.kwargs]),
            defaults={"encoding": encoding, "algorithm": {"population": 50}, "stop": stop},
        )

    def score(self, net: Network, rng: np.random.Generator) -> float:
        return self.episode(net, int(rng.integers(2**31)))[0]

    def finalize(self, champion: Networks, seed: int) -> Findings:
        seeds = fresh_seeds(seed, self.settings.test_episodes)
        returns, steps = np.array([self.episode(Network(champion), each) for each in seeds]).T
        metrics = {
            "mean_return": returns.mean(),
            "return_deviation": returns.std(),
            "mean_steps": steps.mean(),
        }
        return Findings(metrics, {"returns": returns.copy()})

    def episode(self, net: Network, seed: int) -> tuple[float, int]:
        """The return, and the number of steps."""
        observe, act, step = self.observe, self.act, self.env.step
        observation, _ = self.env.reset(seed=seed)
        total, steps = 0.0, 0
        while True:
            outputs = net(observe(observation) if observe else observation)
            observation, reward, terminated, truncated, _ = step(act(outputs))
            total += float(reward)
            steps += 1
            if terminated or truncated:
                return total, steps


def _observer(space: spaces.Space[Any]) -> tuple[int, Callable[[Any], Any] | None]:
    """The number of inputs, and how an observation becomes them unless it does as it is."""
    if not space.is_np_flattenable:
        raise InputError(f"The gym task needs observations of a fixed size, not {space}.")
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return space.shape[0], None
    return spaces.flatdim(space), lambda observation: spaces.flatten(space, observation)


def _actor(space: spaces.Space[Any]) -> tuple[int, Callable[[Array], Any]]:
    """The number of outputs, and how they become an action."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return int(space.n), lambda outputs: start + int(outputs.argmax())
    if isinstance(space, spaces.MultiDiscrete):
        cuts = space.nvec.cumsum()[:-1]
        return int(space.nvec.sum()), lambda outputs: (
            space.start
            + np.reshape([part.argmax() for part in np.split(outputs, cuts)], space.shape)
        ).astype(space.dtype)
    if isinstance(space, spaces.MultiBinary):
        return math.prod(space.shape), lambda out: (out > 0).astype(np.int8).reshape(space.shape)
    if isinstance(space, spaces.Box):
        return math.prod(space.shape), _scaling(space)
    raise InputError(f"The gym task needs actions in a box or discrete space, not {space}.")


def _scaling(space: spaces.Box) -> Callable[[Array], Array]:
    """From -1 and 1 onto the bounds. An action with an infinite bound is only clipped."""
    low, high = space.low.astype(float), space.high.astype(float)
    bounded = np.isfinite(low) & np.isfinite(high)
    bottom, top = np.where(bounded, low, -1), np.where(bounded, high, 1)
    middle, reach = bottom / 2 + top / 2, top / 2 - bottom / 2
    whole = np.issubdtype(space.dtype, np.integer)

    def scale(outputs: Array) -> Array:
        action = np.minimum(np.maximum(middle + reach * outputs.reshape(low.shape), low), high)
        scaled: Array = (np.rint(action) if whole else action).astype(space.dtype)
        return scaled

    return scale
