"""The retina problem (Kashtan and Alon 2005): is there an object on the left and on the right?"""

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.binary import respond_in_signs
from cladon.networks.stepping import respond
from cladon.protocol.table import Array
from cladon.protocol.tasks import Retina
from cladon.workers.task import Scores, Task

LEFT_OBJECTS = (1, 4, 5, 7, 11, 13, 14, 15)
RIGHT_OBJECTS = (2, 7, 8, 10, 11, 13, 14, 15)

_NUMBERS = np.arange(256)
PATTERNS = (_NUMBERS[:, None] >> np.arange(8) & 1) * 2 - 1
MODULAR_TARGETS = np.isin(_NUMBERS & 15, LEFT_OBJECTS) & np.isin(_NUMBERS >> 4, RIGHT_OBJECTS)


class RetinaTask(Task[Retina]):
    def __init__(self, settings: Retina, seed: int, device: str) -> None:
        super().__init__(settings, seed, device)
        self.targets = MODULAR_TARGETS
        if settings.variant == "non-modular":
            self.targets = np.random.default_rng(seed).permutation(MODULAR_TARGETS)
        self._wanted = np.where(self.targets, 1, -1).astype(np.int8)

    def evaluate(self, networks: Networks, seeds: Array) -> Scores:
        if networks.binary:
            signs = respond_in_signs(networks, PATTERNS)[:, 0]
        else:
            signs = np.sign(respond(networks, PATTERNS)[:, :, 0])
        right = np.packbits(signs == self._wanted).view(np.uint64).reshape(len(signs), -1)
        return Scores(np.bitwise_count(right).sum(axis=1) / len(PATTERNS), behavior=signs > 0)
