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
from cladon.workers import clock
from cladon.workers.tracebacks import place_in

# What a process may say instead of a reply, and before one.
RETRY = b"?"  # it may be at fault for a failure, so it ends, and a new process does the job
RETIRE = b"!"  # it must be replaced after this reply
HANDED = "handed="  # before the path of a launcher's parcel, in place of a task's MODULE:NAME
STACK_SIGNAL = signal.SIGURG  # has it write out its stack. Until it can, this one is ignored
_STACK_SECONDS = 0.2
_SECONDS_TO_END = 3

TUNING = {
    # Workers scale by processes. Threads within each would only fight over the same cores.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    # Otherwise glibc hands a batch's arrays back to the kernel, and faults them in for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


class Assignment(NamedTuple):
    lease: int
    run: int
    gpu: bool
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
        shared_clock, self._stack = os.memfd_create("clock"), os.memfd_create("stack")
        os.ftruncate(shared_clock, clock.SIZE)
        self._clock = clock.Clock(shared_clock)
        self._clock.stop()
        descriptors = theirs.fileno(), lifeline, shared_clock, self._stack
        program = [sys.executable, "-P", "-m", "cladon.workers"]
        # In its own group, Ctrl-C passes it by, and what a task starts can be killed with it.
        self._child = subprocess.Popen(
            [*program, *map(str, descriptors), device, *tasks],
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            # A fixed hash gives a set of strings the same order in every process.
            env={"PYTHONHASHSEED": "0"} | os.environ | TUNING,
            process_group=0,
        )
        theirs.close()
        os.close(lifeline)
        os.close(shared_clock)
        self.ready = self.retiring = self.uses_gpu = False
        self.job: Assignment | None = None
        self.place: str | None = None  # where it was when its job was found to be overdue
        self.runs: set[int] = set()  # for which it may have a task set up
        self._reading, self._deadline = self._clock.read(), math.inf
        self._awake = self._read_at = time.monotonic()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_evaluating(self) -> bool:
        """Rather than starting, setting up or compiling."""
        reading = self._clock.read()
        return reading.allowed < math.inf and not reading.compilations

    def start(self, job: Assignment) -> None:
        """A process that isn't ready yet keeps the job, for another call when it is."""
        self.job, self.place = job, None
        self.uses_gpu |= job.gpu
        self.runs.add(job.run)
        if self.ready:
            self.send(job.frame)

    def send(self, frame: bytes) -> None:
        try:
            self.channel.send_bytes(frame)
        except OSError:
            self._child.kill()  # which shows at the next read

    def overrun(self, now: float) -> clock.Reading | None:
        """Its clock, if an evaluation has passed its limit. It must be asked often."""
        reading = self._clock.read()
        if reading != self._reading or reading.compilations:
            self._reading, self._read_at = reading, now
        return reading if now - self._read_at > reading.allowed else None

    def locate(self) -> str | None:
        """The line of the task that it is at, or None if it is starting or compiling."""
        if not self.ready or self._clock.read().compilations:
            return None
        start, deadline = os.fstat(self._stack).st_size, time.monotonic() + _STACK_SECONDS
        self._child.send_signal(STACK_SIGNAL)
        stack, before = b"", None
        while not (stack and stack == before) and time.monotonic() < deadline:
            time.sleep(0.002)
            before, stack = stack, os.pread(self._stack, 2**16, start)
        return place_in(stack.decode(errors="replace"))

    def frozen_for(self, now: float) -> float:
        """For how long a signal has held it stopped, if it is asked often enough."""
        if not self._is_in_state(os.WSTOPPED):
            self._awake = now
        return now - self._awake

    def end(self) -> None:
        """Have it flush its files and exit. Ask `has_ended` from then on."""
        if self.job or not self.ready:
            self._child.terminate()
        self.channel.close()
        self._deadline = time.monotonic() + _SECONDS_TO_END

    def has_ended(self) -> bool:
        """If its time is up, it is killed."""
        if ended := self._is_in_state(os.WEXITED) or time.monotonic() > self._deadline:
            self.kill()
        return ended

    def kill(self) -> str:
        """End it and all that it started. Returns how it ended, in words."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        status = self._child.wait()
        self.channel.close()
        os.close(self._lifeline)
        os.close(self._stack)
        return (
            f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        )

    def _is_in_state(self, state: int) -> bool:
        if self._child.returncode is not None:
            return state == os.WEXITED
        flags = state | os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.pid, flags) is not None
