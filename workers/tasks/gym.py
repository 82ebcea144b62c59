"""Any Gymnasium environment: fitness is an episode's return."""

import weakref
from dataclasses import replace

import gymnasium
import numpy as np
from gymnasium import spaces

from cladon.networks.batch import Networks
from cladon.networks.network import Network
from cladon.protocol.description import Description
from cladon.protocol.errors import CladonError, OptionError, closest, show
from cladon.protocol.schema import Document
from cladon.protocol.tasks import Gym
from cladon.protocol.version import environment_version
from cladon.workers.clock import clock
from cladon.workers.generators import seed_globals
from cladon.workers.returns import real_number
from cladon.workers.scoring import fresh_seeds
from cladon.workers.task import OWN_ENCODING, Findings, Task
from cladon.workers.tasks.gym_spaces import actor, observer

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
            raise OptionError(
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
        weakref.finalize(self, self.env.close)
        self.inputs, self.observe = observer(self.env.observation_space)
        self.outputs, self.act = actor(self.env.action_space)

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
            version=environment_version(self.spec),
            defaults={"encoding": encoding, "algorithm": {"population": 50}, "stop": stop},
        )

    def score(self, net: Network, rng: np.random.Generator) -> float:
        return self.episode(net, int(rng.integers(2**31)))[0]

    def finalize(self, champion: Networks, seed: int) -> Findings:
        seeds = fresh_seeds(seed, self.settings.test_episodes)
        episodes = []
        for each in seeds:
            clock.start(clock.limit)
            seed_globals(each)
            episodes.append(self.episode(Network(champion), each))
        returns, steps = np.array(episodes).T
        metrics = {
            "mean_return": returns.mean(),
            "return_deviation": returns.std(),
            "mean_steps": steps.mean(),
        }
        return Findings(metrics, {"returns": returns.copy()})

    def episode(self, net: Network, seed: int) -> tuple[float, int]:
        """The return, and the number of steps."""
        observe, act, step = self.observe, self.act, self.env.step
        self.env.action_space.seed(seed)  # an environment may sample from it, for sticky actions
        first = self.env.reset(seed=seed)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
            raise CladonError(
                f"reset() of {self.spec.id} must return (observation, info), as Gymnasium asks. For"
                " an environment of the old Gym, return observation, {} instead."
            )
        observation = first[0]
        total, steps = 0.0, 0
        while True:
            action = act(net(observe(observation) if observe else observation))
            try:
                observation, reward, terminated, truncated, _ = step(action)
            except ValueError as error:
                if "(expected 5, got 4)" not in str(error):  # which a wrapper may be first to see
                    raise
                raise CladonError(
                    f"step() of {self.spec.id} must return (observation, reward, terminated,"
                    " truncated, info), as Gymnasium asks."
                ) from None
            total += reward if isinstance(reward, float) else real_number(reward, "reward")
            steps += 1
            if terminated or truncated:
                return total, steps
