"""Finding a task's behaviour vector and named objectives, by evaluating a trial network."""

from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.functions import TANH
from cladon.networks.network import Network
from cladon.protocol.description import Description
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.schema import validate
from cladon.workers.task import Scores, Task
from cladon.workers.time_limit import time_limit
from cladon.workers.tracebacks import explain

TRIALS = 16
FOUND = ("behavior", "objectives")
_FAN_IN = 64


def after_trial(task: Task[Any], declared: Description) -> Description:
    """The networks and seeds are always the same, so every worker finds the same."""
    first_error = None
    if task.settings.timeout:  # compiling doesn't count towards it
        warm = Network(_trial_network(declared, 0))
        warm(np.zeros(declared.inputs)), warm(np.zeros((1, declared.inputs)))
    for seed in range(TRIALS):
        try:
            with time_limit(task.settings.timeout):
                scores = task.evaluate(_trial_network(declared, seed), np.array([seed]))
            if not isinstance(scores, Scores):
                raise InputError(
                    f"evaluate must return cladon.Scores, not {type(scores).__name__}."
                )
            error = scores.error or "Its fitness is NaN or infinite."
            sound = bool(np.isfinite(scores.fitness).all())
        except Exception as failure:
            sound, error = False, explain(failure)
        if sound:
            if task.noisy is None and not declared.noisy:
                _check_repeatable(task, declared, seed, scores)
            return _described(declared, scores)
        first_error = first_error or error
    raise CladonError(f"It fails on each of {TRIALS} trial networks. The first:\n{first_error}")


def _check_repeatable(task: Task[Any], declared: Description, seed: int, first: Scores) -> None:
    with time_limit(task.settings.timeout):
        again = task.evaluate(_trial_network(declared, seed), np.array([seed])).fitness
    if np.isfinite(again).all() and not np.allclose(again, first.fitness, rtol=1e-6, atol=0):
        raise InputError(
            f"One network scored {first.fitness[0]:.6g} and then {again[0]:.6g}, so luck would"
            " pass for fitness. Draw from an `rng` parameter, or mark the task noisy=True."
        )


def _described(declared: Description, scores: Scores) -> Description:
    found: dict[str, object] = {"objectives": list(scores.objectives)}
    if taken := scores.objectives.keys() & ObjectiveSettings.choices:
        raise InputError(f'Cladon has an objective called "{min(taken)}". Rename the task\'s.')
    if scores.behavior is not None:
        behavior = np.asarray(scores.behavior)
        kind = "bits" if behavior.dtype == bool else "floats"
        found["behavior"] = {"kind": kind, "length": behavior.size}
    return validate(Description, declared.model_dump() | found)


def _trial_network(task: Description, seed: int) -> Networks:
    """Each output on its own inputs, with random weights."""
    rng, size = np.random.default_rng(seed), task.inputs + task.outputs
    sources = np.arange(min(task.inputs, _FAN_IN), dtype=np.int32)
    links = len(sources) * task.outputs
    return Networks(
        inputs=task.inputs,
        outputs=task.outputs,
        dynamics="feed-forward",
        neuron_offsets=np.array([0, size]),
        function=np.full(size, TANH, np.uint8),
        gain=np.ones(size),
        bias=rng.uniform(-1, 1, size),
        link_offsets=np.array([0, links]),
        source=np.tile(sources, task.outputs),
        target=np.arange(task.inputs, size, dtype=np.int32).repeat(len(sources)),
        weight=rng.uniform(-2, 2, links),
    )
