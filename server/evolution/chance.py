"""All of a run's randomness, from its seed and the step: never from a worker or a batch."""

from enum import IntEnum

import numpy as np
from numpy.random import Generator


class Purpose(IntEnum):
    BREED = 0
    SELECT = 1
    SAMPLE = 2
    TRIAL = 3
    CONTEST = 4


def generator(seed: int, purpose: Purpose, step: int) -> Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose.value, step)))
