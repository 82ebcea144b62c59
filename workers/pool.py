"""A worker's processes and the jobs that wait for them. One that dies or hangs is replaced."""

import time
from collections import deque
from collections.abc import Callable, Container, Sequence

import structlog
import zmq

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.messages import Cause, Echo, Failed, Heartbeat, decode, encode
from cladon.workers.child import RETIRE, RETRY, Assignment, Process
from cladon.workers.clock import NO_ROW, timeout_message

_FAILED_STARTS = 5
_ENCRYPTION_BYTES = 64  # more than it adds to a message


class Pool:
    def __init__(
        self,
        size: int,
        device: str,
        tasks: Sequence[str],
        poller: zmq.Poller,
        send: Callable[[bytes], None],
    ) -> None:
        """The processes' channels are kept registered with `poller`. Replies go to `send`."""
        self._size, self._device, self._tasks = size, device, tasks
        self._poller, self._send = poller, send
        self.log = structlog.get_logger()
        self.offer: Heartbeat | None = None  # what the latest process to start said
        self._processes: dict[int, Process] = {}  # by their channel's descriptor
        self._ending: list[Process] = []
        self._queue: deque[Assignment] = deque()
        self._stale: set[int] = set()
        self._runs: set[int] = set()  # the coordinator's active ones
        self._failed_starts = 0

    @property
    def leases(self) -> list[int]:
        running = (process.job for process in self._processes.values() if process.job)
        return [job.lease for job in (*running, *self._queue)]

    @property
    def stuck(self) -> dict[str, str]:
        """Where each process with an overdue job was, by that job's lease."""
        return {str(p.job.lease): p.place for p in self._processes.values() if p.job and p.place}

    def close(self) -> None:
        for process in list(self._processes.values()):
            self._end(process)
        while self._ending:
            time.sleep(0.005)
            self._reap()

    def add(self, job: Assignment) -> None:
        self._runs.add(job.run)
        if len(self._queue) < limits.PROCESSES:
            self._queue.append(job)

    def hand_out(self) -> None:
        for process in self._processes.values():
            if not self._queue:
                return
            if process.ready and not process.job:
                self._start_next(process)

    def heed(self, echo: Echo) -> None:
        """Drop unwanted work. A running job gets one more heartbeat, as a restart costs as much."""
        stale, self._runs = set(echo.stale), set(echo.runs)
        for job in [job for job in self._queue if job.lease in stale]:
            self._queue.remove(job)
            self._fail(job, "error", "Abandoned.")
        for process in list(self._processes.values()):
            # Ending a set-up that its run still needs would only have it begin again.
            needed = process.job and process.job.run in self._runs and not process.is_evaluating
            if process.job and process.job.lease in stale & self._stale and not needed:
                self._replace(process, "error", "Abandoned.")
            elif process.job and process.job.lease in echo.overdue and not process.place:
                process.place = process.locate()
        self._stale = stale

    def maintain(self, now: float, silence: float) -> None:
        """End what has hung, free what is no longer needed, and keep enough processes."""
        self._reap()
        for process in list(self._processes.values()):
            if (overrun := process.overrun(now)) and not process.channel.poll():
                why = f"{timeout_message(overrun.allowed)} It was at {process.locate()}."
                row = None if overrun.row == NO_ROW else int(overrun.row)
                self._replace(process, "timeout", why, row)
            elif process.frozen_for(now) > silence:
                self._replace(process, "crash", "The evaluating process was stopped by a signal.")
            elif process.ready and not process.job:
                self._tidy(process)
        while len(self._processes) < (self._most if self._queue else self._size):
            self._spawn()

    @property
    def _most(self) -> int:
        return self._size + min(len(self.stuck), limits.SPARE_PROCESSES)

    @property
    def _gpu_is_taken(self) -> bool:
        users = sum(process.uses_gpu for process in self._processes.values())
        return self._device != "cpu" and users >= limits.GPU_BATCHES

    def _tidy(self, idle: Process) -> None:
        if idle.retiring or len(self._processes) > self._most:
            self._end(idle)
        else:
            self._free_ended_runs(idle)

    def _free_ended_runs(self, process: Process) -> None:
        if not process.runs <= self._runs:
            process.runs &= self._runs
            process.send(encode(Echo(stale=[], runs=list(process.runs))))

    def _start_next(self, process: Process) -> None:
        """Only a few processes ever do GPU work, as each then holds a context on the device."""
        for job in () if process.retiring else self._queue:
            if job.gpu and not process.uses_gpu and self._gpu_is_taken:
                continue
            self._queue.remove(job)
            self._free_ended_runs(process)
            process.start(job)
            return

    def hear(self, readable: Container[object]) -> None:
        # Listed first, as a process that replaces another may get its descriptor.
        for process in [p for source, p in self._processes.items() if source in readable]:
            try:
                frame = process.channel.recv_bytes()
            except (EOFError, OSError):
                self._bury(process)
            else:
                self._take(process, frame)

    def _take(self, process: Process, frame: bytes) -> None:
        if not process.ready:
            self._welcome(process, frame)
        elif frame == RETIRE:
            self.log.warning("replacing a process", pid=process.pid, why="It is no longer sound.")
            process.retiring = True
        elif (job := process.job) and frame == RETRY:
            self.log.warning("replacing a process", pid=process.pid, why="It failed sound work.")
            process.job = None
            self._end(process)
            self._spawn().start(job)
        elif job:
            if (size := len(frame)) > limits.MESSAGE_BYTES - _ENCRYPTION_BYTES:
                why = f"The results take {size:,} bytes: the limit is {limits.MESSAGE_BYTES:,}."
                frame = encode(Failed(lease=job.lease, cause="error", error=why))
            process.job = None
            self._start_next(process)  # first, so that the process works while we send
            self._send(frame)

    def _welcome(self, process: Process, frame: bytes) -> None:
        message = decode(frame)
        if isinstance(message, Failed):
            raise InputError(message.error)
        if isinstance(message, Heartbeat):
            if self.offer and self.offer.versions != message.versions:
                self.log.warning("a task has been edited", versions=message.versions)
                for older in self._processes.values():
                    older.retiring |= older.ready
            process.ready, self.offer, self._failed_starts = True, message, 0
            if process.job:
                process.start(process.job)

    def _spawn(self) -> Process:
        process = Process(self._device, self._tasks)
        self._processes[process.channel.fileno()] = process
        self._poller.register(process.channel.fileno(), zmq.POLLIN)
        return process

    def _replace(self, process: Process, cause: Cause, why: str, row: int | None = None) -> None:
        self.log.warning("replacing a process", pid=process.pid, why=why)
        self._end(process)
        self._fail(process.job, cause, why, row)

    def _bury(self, process: Process) -> None:
        self._remove(process)
        ending = process.kill()
        why = f"The evaluating process died ({ending})."
        self.log.warning("replacing a process", pid=process.pid, why=why)
        self._fail(process.job, "crash", why)
        self._failed_starts += not process.ready
        if self._failed_starts >= _FAILED_STARTS * self._size:
            raise CladonError(f"The worker's processes keep dying as they start ({ending}).")

    def _fail(self, job: Assignment | None, cause: Cause, why: str, row: int | None = None) -> None:
        if job:
            self._send(encode(Failed(lease=job.lease, cause=cause, error=why, row=row)))

    def _end(self, process: Process) -> None:
        self._remove(process)
        process.end()
        self._ending.append(process)

    def _remove(self, process: Process) -> None:
        self._poller.unregister(process.channel.fileno())
        del self._processes[process.channel.fileno()]

    def _reap(self) -> None:
        self._ending = [process for process in self._ending if not process.has_ended()]
