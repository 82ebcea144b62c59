"""The worker: it holds the connection and the heartbeat, while its processes evaluate."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import structlog
import zmq

from cladon.protocol import limits
from cladon.protocol.codec import MalformedError
from cladon.protocol.connection import WorkerFile
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.messages import (
    Cause,
    Echo,
    Failed,
    Goodbye,
    Heartbeat,
    Job,
    VersionError,
    decode,
    encode,
    heartbeat_seconds,
)
from cladon.workers.child import CLOCK_START, CLOCK_STOP, Assignment, Process
from cladon.workers.link import Link

log = structlog.get_logger()

_TICK_SECONDS = 0.05
_FAILED_STARTS = 5


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    connect: Path
    processes: int
    device: str = "cpu"
    tasks: tuple[str, ...] = ()
    idle_exit: float | None = None


class Supervisor:
    def __init__(
        self, options: WorkerOptions, on_joined: Callable[[], None] = lambda: None
    ) -> None:
        self._options, self._on_joined = options, on_joined
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._poller = zmq.Poller()
        self._processes: dict[int, Process] = {}  # by their channel's descriptor
        self._queue: deque[Assignment] = deque()
        self._link: Link | None = None
        self._offer: Heartbeat | None = None  # what the first ready process said
        self._stale: set[int] = set()
        self._joined = self._stopping = False
        self._failed_starts = 0
        self._beat, self._silence = -math.inf, limits.SILENCE_SECONDS
        self._heard = self._worked = self._ticked = time.monotonic()

    def stop(self) -> None:
        """Have `work` hand back its leases and return. Safe in a signal handler."""
        self._stopping = True

    def work(self) -> None:
        try:
            if WorkerFile.locate(self._options.connect).exists():
                WorkerFile.read(self._options.connect)  # a wrong file is refused, not waited for
            else:
                log.info("waiting for the coordinator's file", path=str(self._options.connect))
            for _ in range(self._options.processes):
                self._spawn()
            while not self._stopping:
                ready = dict(self._poller.poll(int(1000 * _TICK_SECONDS)))
                # Listed first, as a process that replaces another may get its descriptor.
                for process in [p for source, p in self._processes.items() if source in ready]:
                    self._hear_process(process)
                if self._link and self._link.socket in ready:
                    for frame in self._link.receive():
                        self._hear_coordinator(self._link, frame)
                if time.monotonic() - self._ticked >= _TICK_SECONDS:
                    self._tick()
                self._hand_out()
        finally:
            self._send(encode(Goodbye()))
            for process in self._processes.values():
                process.kill()
            if self._link:
                self._link.close(linger_seconds=0.5 if self._joined else 0)
            self._context.term()

    def _tick(self) -> None:
        now = time.monotonic()
        beat = heartbeat_seconds(self._silence)
        self._heard += max(0, now - self._ticked - beat)  # our own stall isn't their silence
        self._ticked = now
        for process in list(self._processes.values()):
            if process.job:
                self._worked = now
            if process.job and now > process.deadline and not process.channel.poll():
                why = f"The evaluation took over {process.job.timeout:g} s, the task's timeout."
                self._replace(process, "timeout", why)
            elif process.frozen_for(now) > self._silence:
                self._replace(process, "crash", "The evaluating process was stopped by a signal.")
        if self._options.idle_exit and now - self._worked > self._options.idle_exit:
            log.info("leaving, with nothing to do")
            self.stop()
        silent = now - self._heard > self._silence
        beat_due = now - self._beat >= beat
        if self._offer and (not self._link or silent or beat_due):
            if not self._joined or now - self._heard > 2 * beat:
                self._connect(anew=silent)
            if self._link:
                self._beat = now
                state = {"processes": self._options.processes, "leases": self._leases()}
                self._send(encode(self._offer.model_copy(update=state)))

    def _connect(self, *, anew: bool) -> None:
        """Follow worker.json, which a coordinator rewrites when it moves."""
        try:
            coordinator = WorkerFile.read(self._options.connect)
        except InputError:
            if not self._link:
                return
            coordinator = self._link.coordinator
        if self._link and coordinator == self._link.coordinator and not anew:
            return
        if self._link:
            log.warning(
                "no answer: the coordinator is down, out of reach, or has other keys",
                address=self._link.coordinator.address,
            )
            self._poller.unregister(self._link.socket)
            self._link.close()
        self._link, self._joined = Link(self._context, coordinator), False
        self._heard = time.monotonic()
        self._poller.register(self._link.socket, zmq.POLLIN)

    def _hear_coordinator(self, link: Link, frame: bytes) -> None:
        self._heard = time.monotonic()
        try:
            message = decode(frame)
        except VersionError as error:
            raise CladonError(f"Can't work for this coordinator: {error}") from None
        except MalformedError as error:
            log.warning("dropped a malformed message", why=str(error))
            return
        if isinstance(message, Job) and len(self._queue) < limits.PROCESSES:
            self._queue.append(Assignment(message.lease, message.timeout, frame))
            self._worked = self._heard
        elif isinstance(message, Echo):
            self._silence = message.silence
            self._abandon(set(message.stale))
            if not self._joined:
                self._joined = True
                log.info("joined", worker=link.id.hex(), address=link.coordinator.address)
                self._on_joined()

    def _abandon(self, stale: set[int]) -> None:
        """Drop unwanted work. A running job gets one more heartbeat, as a restart costs as much."""
        for job in [job for job in self._queue if job.lease in stale]:
            self._queue.remove(job)
            self._send(encode(Failed(lease=job.lease, cause="error", error="Abandoned.")))
        for process in list(self._processes.values()):
            if process.job and process.job.lease in stale & self._stale:
                self._replace(process, "error", "Abandoned.")
        self._stale = stale

    def _hear_process(self, process: Process) -> None:
        try:
            frame = process.channel.recv_bytes()
        except (EOFError, OSError):
            self._replace(process, "crash")
            return
        if not process.ready:
            self._welcome(process, frame)
        elif process.job and frame == CLOCK_START:
            process.deadline = time.monotonic() + (process.job.timeout or math.inf)
        elif frame == CLOCK_STOP:
            process.deadline = math.inf
        elif process.job:
            if len(frame) > limits.MESSAGE_BYTES - 64:  # encryption adds a little
                why = (
                    f"The results take {len(frame):,} bytes: the limit is {limits.MESSAGE_BYTES:,}."
                )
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
            process.ready, self._offer, self._failed_starts = True, self._offer or message, 0
            self._ticked -= _TICK_SECONDS  # so that it joins at once

    def _hand_out(self) -> None:
        for process in self._processes.values():
            if not self._queue:
                return
            if process.ready and not process.job:
                process.start(self._queue.popleft())

    def _spawn(self) -> None:
        process = Process(self._options.device, self._options.tasks)
        self._processes[process.channel.fileno()] = process
        self._poller.register(process.channel.fileno(), zmq.POLLIN)

    def _replace(self, process: Process, cause: Cause, why: str | None = None) -> None:
        self._poller.unregister(process.channel.fileno())
        del self._processes[process.channel.fileno()]
        ending = process.kill()
        why = why or f"The evaluating process died ({ending})."
        log.warning(
            "replacing a process",
            worker=self._link and self._link.id.hex(),
            pid=process.pid,
            why=why,
        )
        if process.job:
            self._send(encode(Failed(lease=process.job.lease, cause=cause, error=why)))
        self._failed_starts += not process.ready
        if self._failed_starts >= _FAILED_STARTS * self._options.processes:
            raise CladonError(f"The worker's processes keep dying as they start ({ending}).")
        self._spawn()

    def _leases(self) -> list[int]:
        running = (process.job for process in self._processes.values() if process.job)
        return [job.lease for job in (*running, *self._queue)]

    def _send(self, frame: bytes) -> None:
        if self._link:
            self._link.send(frame)
