"""Users' tasks that hang, leak, fork or hold much memory."""

import ctypes
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import cladon
from tests.service.unsound import xor as _xor

LEAKED = []


class Sticky(cladon.Task):
    """It hangs on a network that scores `below` that, once the trial is over."""

    inputs, outputs = 2, 1

    def setup(self, how="sleep", below=-0.7, seconds=1000, log=None):
        self.how, self.below, self.seconds = how, below, seconds
        self.log = log and Path(log).open("a")  # noqa: SIM115 - left for Cladon to flush
        if how == "setup":
            time.sleep(seconds)  # the line of the set-up

    def score(self, net):
        if _xor(net) < self.below and self.expected:
            if self.log:
                self.log.write("last words")
            deadline = time.monotonic() + self.seconds
            while time.monotonic() < deadline:
                (time.sleep if self.how == "sleep" else ctypes.PyDLL(None).sleep)(1)  # the line
        return _xor(net)


class StickyBatch(Sticky):
    def evaluate(self, networks, seeds):
        return cladon.Scores([self.score(net) for net in cladon.each_network(networks)])


class Leaky(cladon.Task):
    """Its process has room for about 150 evaluations."""

    inputs, outputs = 2, 1
    limited = False

    def setup(self, of):
        self.of = of

    def score(self, net):
        if not Leaky.limited:
            Leaky.limited, process = True, psutil.Process()
            room = {
                "files": (resource.RLIMIT_NOFILE, process.num_fds() + 150),
                "memory": (resource.RLIMIT_AS, process.memory_info().vms + 150 * 2**22),
            }
            if self.of in room:
                kind, most = room[self.of]
                resource.setrlimit(kind, (most, most))
        if self.of == "files":
            LEAKED.append(os.open(os.devnull, os.O_RDONLY))
        elif self.of == "memory":
            LEAKED.append(np.empty(2**22, np.uint8))
        return _xor(net)


class BrokenDevice(cladon.Task):
    """Once, CUDA fails for good in the process."""

    inputs, outputs = 2, 1

    def setup(self, mark):
        self.mark, self.calls = Path(mark), 0

    def score(self, net):
        self.calls += 1
        if self.calls == 30 and not self.mark.exists():
            self.mark.write_text(str(os.getpid()))
        if self.mark.exists() and self.mark.read_text() == str(os.getpid()):
            raise RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR")
        return _xor(net)


@cladon.task(inputs=2, outputs=1)
def forking(net, how):
    if not (child := os.fork()):
        return {"exit": sys.exit, "raise": int, "return": str}[how](7 if how == "exit" else "x")
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return _xor(net) + status


class Heavy(cladon.Task):
    inputs, outputs = 2, 1

    def setup(self, log, megabytes=0):
        self.data, self.cycle = np.ones(megabytes * 2**17), self
        with Path(log).open("a") as file:
            file.write(f"{os.getpid()}\n")

    def score(self, net):
        return _xor(net)
