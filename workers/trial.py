"""Finding a task's behaviour vector and named objectives, by evaluating a trial network."""

import time
from typing import Any

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.functions import TANH
from cladon.networks.network import Network
from cladon.protocol import limits
from cladon.protocol.description import Description
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.schema import validate
from cladon.workers.clock import clock
from cladon.workers.devices import device_fault
from cladon.workers.evaluation import checked_scores
from cladon.workers.task import Scores, Task
from cladon.workers.tracebacks import explain

TRIALS = 16
FOUND = ("behavior", "objectives")
_FAN_IN = 64


def after_trial(task: Task[Any], declared: Description) -> tuple[Description, float]:
    """The whole description, and how long the trial that succeeded took.

    The networks and seeds are always the same, so every worker finds the same.
    """
    own = task.settings.timeout
    allowances = [own] * TRIALS if own else list(limits.FIRST_EVALUATION_SECONDS)
    warm = Network(_trial_network(declared, 0))  # compiling isn't the trial's time
    warm(np.zeros(declared.inputs)), warm(np.zeros((1, declared.inputs)))
    errors: list[str] = []
    while len(errors) < TRIALS and allowances:
        seed, began, clock.limit = len(errors), time.monotonic(), allowances[0]
        try:
            with clock.interrupting():
                scores = checked_scores(task, _trial_network(declared, seed), np.array([seed]))
            error = scores.error or "Its fitness is NaN or infinite."
            sound = bool(np.isfinite(scores.fitness).all())
        except Exception as failure:
            if device_fault(failure):
                raise
            sound, error = False, explain(failure)
        seconds = time.monotonic() - began
        if sound:
            return _described(declared, scores), seconds
        errors.append(error)
        if seconds >= allowances[0]:
            del allowances[0]
    raise CladonError(f"It fails on each of {len(errors)} trial networks. The first:\n{errors[0]}")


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
