"""The clock on an evaluation, in memory that a process shares with its supervisor.

The process notes each evaluation as it begins. The supervisor only looks now and then, so a time
limit costs no message, and it holds even when a task never releases the GIL.
"""

import math
import mmap
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

SIZE = 4 * 8
NO_ROW = -1  # a whole batch is being evaluated at once, or nothing is
_GRACE_SECONDS = 10  # for an interrupted evaluation to unwind, before its process is ended


class Reading(NamedTuple):
    starts: float  # how often the clock has been started
    row: float
    allowed: float  # seconds from that start
    compilations: float  # that are under way, and whose time doesn't count


class Clock:
    def __init__(self, descriptor: int = -1) -> None:
        """On that file's memory, or else on memory of its own."""
        self.limit = math.inf  # on one evaluation
        self.attach(descriptor)

    def attach(self, descriptor: int = -1) -> None:
        self._shared = memoryview(mmap.mmap(descriptor, SIZE)).cast("d")

    def read(self) -> Reading:
        return Reading(*self._shared)

    def start(self, seconds: float, row: int = NO_ROW) -> None:
        shared = self._shared
        shared[0] += 1
        shared[1] = row
        shared[2] = seconds

    def stop(self) -> None:
        self.start(math.inf)

    def note_compilation(self, change: int) -> None:
        self._shared[0] += 1
        self._shared[3] += change

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raise TimeoutError in an evaluation that passes the limit, so that its job can go on."""
        limit = self.limit
        if limit == math.inf:
            yield
            return

        def expire(*_: object) -> None:
            raise TimeoutError(timeout_message(limit))

        previous = signal.signal(signal.SIGALRM, expire)
        self.limit += _GRACE_SECONDS
        self.start(self.limit)
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
            self.limit = limit


def timeout_message(seconds: float) -> str:
    return f"The evaluation took over {seconds:g} s. To allow it more, set task.timeout."


clock = Clock()  # this process's
