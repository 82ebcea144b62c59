"""The worker: it holds the connection and the heartbeat, while its processes evaluate."""

import math
import time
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
    Echo,
    Goodbye,
    Heartbeat,
    Job,
    VersionError,
    decode,
    encode,
    heartbeat_seconds,
)
from cladon.workers.child import Assignment
from cladon.workers.link import Link
from cladon.workers.pool import Pool

log = structlog.get_logger()

_TICK_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    connect: Path
    processes: int
    device: str = "cpu"
    tasks: tuple[str, ...] = ()
    idle_exit: float | None = None


class Supervisor:
    def __init__(
        self,
        options: WorkerOptions,
        on_loaded: Callable[[Heartbeat], None] = lambda _: None,
        on_joined: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_loaded` gets what the worker offers, once a process has imported the tasks."""
        self._options, self._on_loaded, self._on_joined = options, on_loaded, on_joined
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._poller = zmq.Poller()
        self._pool = Pool(
            options.processes, options.device, options.tasks, self._poller, self._send
        )
        self._link: Link | None = None
        self._joined = self._stopping = False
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
            self._tick()  # which starts the processes
            while not self._stopping:
                can_join = self._pool.offer and not self._link
                wait = _TICK_SECONDS / 5 if can_join else _TICK_SECONDS
                ready = dict(self._poller.poll(int(1000 * wait)))
                was_loaded = self._pool.offer is not None
                self._pool.hear(ready)
                if self._pool.offer and not was_loaded:
                    self._on_loaded(self._pool.offer)
                if self._link and self._link.socket in ready:
                    for frame in self._link.receive():
                        self._hear_coordinator(self._link, frame)
                if can_join or time.monotonic() - self._ticked >= _TICK_SECONDS:
                    self._tick()
                self._pool.hand_out()
        finally:
            self._send(encode(Goodbye()))
            self._pool.close()
            if self._link:
                self._link.close(linger_seconds=0.5 if self._joined else 0)
            self._context.term()

    def _tick(self) -> None:
        now = time.monotonic()
        beat = heartbeat_seconds(self._silence)
        self._heard += max(0, now - self._ticked - beat)  # our own stall isn't their silence
        self._ticked = now
        self._pool.maintain(now, self._silence)
        if self._pool.leases:
            self._worked = now
        if self._options.idle_exit and now - self._worked > self._options.idle_exit:
            log.info("leaving, with nothing to do")
            self.stop()
        silent = now - self._heard > self._silence
        beat_due = now - self._beat >= beat
        if self._pool.offer and (not self._link or silent or beat_due):
            if not self._joined or now - self._heard > 2 * beat:
                self._connect(anew=silent)
            if self._link:
                self._beat = now
                pool, processes = self._pool, self._options.processes
                state = {"processes": processes, "leases": pool.leases, "stuck": pool.stuck}
                self._send(encode(self._pool.offer.model_copy(update=state)))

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
        self._heard, self._pool.log = time.monotonic(), log.bind(worker=self._link.id.hex())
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
        if isinstance(message, Job):
            self._pool.add(Assignment(message.lease, message.run, message.gpu, frame))
            self._worked = self._heard
        elif isinstance(message, Echo):
            self._silence = message.silence
            self._pool.heed(message)
            if not self._joined:
                self._joined = True
                log.info("joined", worker=link.id.hex(), address=link.coordinator.address)
                self._on_joined()

    def _send(self, frame: bytes) -> None:
        if self._link:
            self._link.send(frame)
