"""Tasks that show what the service does to them."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

from cladon.workers.child import STACK_SIGNAL
from cladon.workers.task import Scores
from tests.tasks import Dice, Scrambled, Xor  # noqa: F401 - offered from here

_NAMES = ("Logged", "Greedy", "Parent", "Dice", "Scrambled")
TASKS = tuple(f"tests.service.tasks:{name}" for name in _NAMES)


class Logged(Xor):
    """Sleeps, and then notes each evaluation's seed and the time in the file `log`."""

    def evaluate(self, networks, seeds):
        slowdown = float(os.environ.get("SLOWDOWN", 1))
        time.sleep(self.option("seconds", 0) * slowdown * len(networks))
        if log := self.option("log"):
            with Path(log).open("a") as file:
                file.writelines(f"{seed} {time.time()}\n" for seed in seeds)
        return super().evaluate(networks, seeds)


class Greedy(Xor):
    """Holds the GIL for `seconds` in a process's first evaluation. No signal cuts that short."""

    held = False

    def evaluate(self, networks, seeds):
        if not self.held:
            Greedy.held = True
            signal.pthread_sigmask(signal.SIG_BLOCK, [STACK_SIGNAL])
            ctypes.PyDLL(None).sleep(self.option("seconds"))
        return super().evaluate(networks, seeds)


class Parent(Xor):
    """Starts a child, notes its id in the file `log`, and never returns."""

    def evaluate(self, networks, seeds):
        child = subprocess.Popen(["sleep", "1000"])
        with Path(self.option("log")).open("a") as file:
            file.write(f"{child.pid}\n")
        child.wait()
        return Scores(seeds)


def logged(generations, population=12, **options):
    return {
        "task": {"name": "Logged", **options},
        "objectives": ["modular-diversity"],
        "algorithm": {"population": population},
        "stop": {"generations": generations},
    }
