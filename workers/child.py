"""One evaluating process, as its supervisor sees it."""

import contextlib
import math
import multiprocessing
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from cladon.protocol import limits

CLOCK_START, CLOCK_STOP = b"+", b"-"
HANDED = "handed="  # before the path of a launcher's parcel, in place of a task's MODULE:NAME

TUNING = {
    # Workers scale by processes. Threads within each would only fight over the same cores.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    # Otherwise glibc hands a batch's arrays back to the kernel, and faults them in for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


class Assignment(NamedTuple):
    lease: int
    timeout: float | None
    frame: bytes


class Process:
    def __init__(self, device: str, tasks: Sequence[str]) -> None:
        self.channel, theirs = multiprocessing.Pipe()
        # A process that freezes in mid-message must not freeze its supervisor.
        with socket.socket(fileno=os.dup(self.channel.fileno())) as ours:
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                seconds = struct.pack("ll", int(limits.SILENCE_SECONDS), 0)
                ours.setsockopt(socket.SOL_SOCKET, option, seconds)
        lifeline, self._lifeline = os.pipe()
        descriptors = theirs.fileno(), lifeline
        program = [sys.executable, "-P", "-m", "cladon.workers.process"]
        # In its own group, Ctrl-C passes it by, and what a task starts can be killed with it.
        self._child = subprocess.Popen(
            [*program, *map(str, descriptors), device, *tasks],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=os.environ | TUNING,
            process_group=0,
        )
        theirs.close()
        os.close(lifeline)
        self.ready = False
        self.job: Assignment | None = None
        self.deadline = math.inf
        self._awake = time.monotonic()

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self, job: Assignment) -> None:
        self.job = job
        try:
            self.channel.send_bytes(job.frame)
        except OSError:
            self._child.kill()  # which shows at the next read

    def frozen_for(self, now: float) -> float:
        """For how long a signal has held it stopped, if it is asked often enough."""
        flags = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
        if sys.platform != "linux" or self._child.returncode is not None:
            return 0
        if not os.waitid(os.P_PID, self.pid, flags):
            self._awake = now
        return now - self._awake

    def kill(self) -> str:
        """End it and all that it started. Returns how it ended, in words."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        status = self._child.wait()
        self.channel.close()
        os.close(self._lifeline)
        return (
            f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        )


def available_cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine has."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
