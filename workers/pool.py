"""A worker's processes and the jobs that wait for them. One that dies or hangs is replaced."""

import math
import time
from collections import deque
from collections.abc import Callable, Container, Sequence

import structlog
import zmq

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.messages import Cause, Failed, Heartbeat, decode, encode
from cladon.workers.child import CLOCK_START, CLOCK_STOP, Assignment, Process

_FAILED_STARTS = 5
_ENCRYPTION_BYTES = 64  # more than it adds to a message


class Pool:
    def __init__(
        self, device: str, tasks: Sequence[str], poller: zmq.Poller, send: Callable[[bytes], None]
    ) -> None:
        """The processes' channels are kept registered with `poller`. Replies go to `send`."""
        self._device, self._tasks, self._poller, self._send = device, tasks, poller, send
        self.log = structlog.get_logger()
        self.offer: Heartbeat | None = None  # what the first ready process said
        self._processes: dict[int, Process] = {}  # by their channel's descriptor
        self._queue: deque[Assignment] = deque()
        self._stale: set[int] = set()
        self._failed_starts = 0

    @property
    def leases(self) -> list[int]:
        running = (process.job for process in self._processes.values() if process.job)
        return [job.lease for job in (*running, *self._queue)]

    def spawn(self) -> None:
        process = Process(self._device, self._tasks)
        self._processes[process.channel.fileno()] = process
        self._poller.register(process.channel.fileno(), zmq.POLLIN)

    def kill(self) -> None:
        for process in self._processes.values():
            process.kill()

    def add(self, job: Assignment) -> None:
        if len(self._queue) < limits.PROCESSES:
            self._queue.append(job)

    def hand_out(self) -> None:
        for process in self._processes.values():
            if not self._queue:
                return
            if process.ready and not process.job:
                process.start(self._queue.popleft())

    def abandon(self, stale: set[int]) -> None:
        """Drop unwanted work. A running job gets one more heartbeat, as a restart costs as much."""
        for job in [job for job in self._queue if job.lease in stale]:
            self._queue.remove(job)
            self._send(encode(Failed(lease=job.lease, cause="error", error="Abandoned.")))
        for process in list(self._processes.values()):
            if process.job and process.job.lease in stale & self._stale:
                self._replace(process, "error", "Abandoned.")
        self._stale = stale

    def replace_stuck(self, now: float, silence: float) -> None:
        for process in list(self._processes.values()):
            if process.job and now > process.deadline and not process.channel.poll():
                why = f"The evaluation took over {process.job.timeout:g} s, the task's timeout."
                self._replace(process, "timeout", why)
            elif process.frozen_for(now) > silence:
                self._replace(process, "crash", "The evaluating process was stopped by a signal.")

    def hear(self, readable: Container[object]) -> None:
        # Listed first, as a process that replaces another may get its descriptor.
        for process in [p for source, p in self._processes.items() if source in readable]:
            try:
                frame = process.channel.recv_bytes()
            except (EOFError, OSError):
                self._replace(process, "crash")
            else:
                self._heed(process, frame)

    def _heed(self, process: Process, frame: bytes) -> None:
        if not process.ready:
            self._welcome(process, frame)
        elif process.job and frame == CLOCK_START:
            process.deadline = time.monotonic() + (process.job.timeout or math.inf)
        elif frame == CLOCK_STOP:
            process.deadline = math.inf
        elif process.job:
            if (size := len(frame)) > limits.MESSAGE_BYTES - _ENCRYPTION_BYTES:
                why = f"The results take {size:,} bytes: the limit is {limits.MESSAGE_BYTES:,}."
                frame = encode(Failed(lease=process.job.lease, cause="error", error=why))
            process.job, process.deadline = None, math.inf
            if self._queue:  # first, so that the process works while we send
                process.start(self._queue.popleft())
            self._send(frame)

    def _welcome(self, process: Process, frame: bytes) -> None:
        message = decode(frame)
        if isinstance(message, Failed):
            raise InputError(message.error)
        if isinstance(message, Heartbeat):
            process.ready, self.offer, self._failed_starts = True, self.offer or message, 0

    def _replace(self, process: Process, cause: Cause, why: str | None = None) -> None:
        self._poller.unregister(process.channel.fileno())
        del self._processes[process.channel.fileno()]
        ending = process.kill()
        why = why or f"The evaluating process died ({ending})."
        self.log.warning("replacing a process", pid=process.pid, why=why)
        if process.job:
            self._send(encode(Failed(lease=process.job.lease, cause=cause, error=why)))
        self._failed_starts += not process.ready
        if self._failed_starts >= _FAILED_STARTS * (len(self._processes) + 1):
            raise CladonError(f"The worker's processes keep dying as they start ({ending}).")
        self.spawn()
