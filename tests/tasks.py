"""Tasks that misbehave on request."""

import os
import time
import zlib

import numpy as np

from cladon.networks.stepping import respond
from cladon.protocol.description import Description
from cladon.workers.task import Findings, Scores, Task

POINTS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


class Xor(Task):
    def describe(self):
        return Description(inputs=2, outputs=1, defaults={"encoding": {"hidden": [3]}})

    def option(self, name, default=None):
        return self.settings.model_extra.get(name, default)

    def evaluate(self, networks, seeds):
        return Scores((respond(networks, POINTS)[:, :, 0] * [-1, 1, 1, -1] > 0).mean(axis=1))

    def finalize(self, champion, seed):
        answers = respond(champion, POINTS)[0, :, 0]
        return Findings({"links": len(champion.weight)}, {"answers": answers})


class Faulty(Xor):
    """Fails in the way that `fault` names, on one in `every` evaluations or on a broken worker."""

    def __init__(self, settings, seed, device):
        super().__init__(settings, seed, device)
        if self.option("fault") == "setup":
            raise OSError("the data is missing")

    def finalize(self, champion, seed):
        if self.option("fault") == "text":
            return Findings({}, {"words": np.array(["a"])})
        return super().finalize(champion, seed)

    def evaluate(self, networks, seeds):
        if os.environ.get("BROKEN_WORKER"):
            raise RuntimeError("this worker is broken")
        fitness, fault = super().evaluate(networks, seeds).fitness, self.option("fault")
        struck = seeds % self.option("every", 1) == 0
        if fault in ("nan", "inf"):
            fitness[struck] = float(fault)
        elif struck.any():
            match fault:
                case "raise":
                    raise ZeroDivisionError("the task's own error")
                case "length":
                    return Scores(fitness[1:])
                case "crash":
                    os._exit(7)
                case "hang":
                    time.sleep(1000)
        return Scores(fitness)


class Sleepy(Xor):
    def evaluate(self, networks, seeds):
        time.sleep(self.option("seconds", 0.01) * len(networks))
        return super().evaluate(networks, seeds)


class Scrambled(Xor):
    """Its fitness lies anywhere from 0 to 1, and follows from the genome alone."""

    def evaluate(self, networks, seeds):
        each = (networks.one(index) for index in range(len(networks)))
        genes = (one.weight.tobytes() + one.bias.tobytes() for one in each)
        return Scores(np.array([zlib.crc32(own) / 2**32 for own in genes]))


class Dice(Xor):
    def describe(self):
        return super().describe().model_copy(update={"noisy": self.option("noisy", False)})

    def evaluate(self, networks, seeds):
        return Scores(np.array([np.random.default_rng(seed).random() for seed in seeds]))
