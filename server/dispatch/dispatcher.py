"""The actor that owns the workers' socket."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import structlog
import zmq
import zmq.asyncio
from zmq.auth.asyncio import AsyncioAuthenticator

from cladon.protocol import limits
from cladon.protocol.codec import MalformedError
from cladon.protocol.messages import (
    Done,
    Echo,
    Failed,
    Goodbye,
    Heartbeat,
    Job,
    Message,
    VersionError,
    decode,
    encode,
    heartbeat_seconds,
)
from cladon.protocol.status import WorkerStatus
from cladon.server.credentials import Credentials, bracketed
from cladon.server.dispatch.order import Order, Work
from cladon.server.dispatch.roster import Worker
from cladon.server.dispatch.scheduler import BREEDING_SECONDS, Scheduler

log = structlog.get_logger()

_MESSAGES_IN_A_TURN = 64
_NOW, _NOW_WITH_MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)  # enums are slow to combine


class _WorkerKey:
    """Without this, CURVE would admit anyone who knows the coordinator's public key."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()

    def callback(self, domain: str, key: bytes) -> bool:
        if key != self._key:
            log.warning("refused a worker with an unknown key")
        return key == self._key


class Dispatcher:
    def __init__(
        self, credentials: Credentials, batch_size: int | None, silence: float, *, private: bool
    ) -> None:
        """A `private` one has all the workers that it will ever have once the first has joined."""
        self._silence = silence
        self.counts: Counter[str] = Counter()  # of events since the start, for the metrics
        self.scheduler = Scheduler(batch_size, None if private else silence)
        self.scheduler.blame.expect_workers(time.monotonic())
        self.on_roster_change: Callable[[], None] = lambda: None
        self.on_beat: Callable[[], None] = lambda: None
        self._context = zmq.asyncio.Context()
        self._authenticator = AsyncioAuthenticator(self._context)
        self._authenticator.configure_curve_callback("*", _WorkerKey(credentials.worker_public_key))
        self._authenticator.start()
        # A plain socket, read when its descriptor stirs, costs far less than a future a message.
        socket: zmq.Socket[bytes] = zmq.Context.shadow(self._context).socket(zmq.ROUTER)
        self._socket = socket
        socket.curve_secretkey, socket.curve_server = credentials.secret_key.encode(), True
        socket.linger, socket.router_mandatory = 0, True
        socket.maxmsgsize, socket.hwm = limits.MESSAGE_BYTES, limits.QUEUED_MESSAGES
        socket.backlog = limits.WORKERS
        # After a partition, the dead connection must neither shadow the new one nor stay for ever.
        socket.router_handover, socket.tcp_keepalive, socket.tcp_keepalive_idle = True, 1, 60
        self._stirred = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    def bind(self, address: str, port: int) -> int:
        self._socket.ipv6 = ":" in address
        self._socket.bind(f"tcp://{bracketed(address)}:{port or '*'}")
        return int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def close(self) -> None:
        self._socket.close()
        self._authenticator.stop()
        self._context.destroy(linger=0)

    def submit(self, order: Order, work: Work) -> None:
        self.scheduler.enqueue(order, work)
        self._stirred.set()

    def close_order(self, order: Order) -> None:
        """Its workers hear at once, and free its task."""
        self.scheduler.close(order)
        for id in order.workers & self.scheduler.roster.workers.keys():
            self._echo(id)
        self._stirred.set()

    def workers(self) -> list[WorkerStatus]:
        now = time.monotonic()
        set_aside: dict[bytes, dict[str, str]] = defaultdict(dict)
        for order in self.scheduler.orders:
            for id, why in order.set_aside.items():
                set_aside[id][order.run] = why
        return [
            WorkerStatus(
                id=id.hex(),
                name=worker.info.name,
                device=worker.info.device,
                platform=worker.info.platform,
                tasks=worker.info.tasks,
                versions=worker.info.versions,
                processes=worker.info.processes,
                busy=min(len(worker.leases), worker.info.processes),
                evaluations=worker.evaluations,
                rate=worker.meter.rate,
                load=min(1.0, worker.meter.busy / max(1, worker.info.processes)),
                oldest_seconds=max((now - x.since for x in worker.leases.values()), default=None),
                set_aside=set_aside[id],
            )
            for id, worker in self.scheduler.roster.workers.items()
        ]

    async def work(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_reader(self._socket.FD, self._stirred.set)
        watching = asyncio.create_task(self._watch_for_silence())
        try:
            while True:
                await self._stirred.wait()
                self._stirred.clear()
                self._receive()
                self._send_jobs()
                # The descriptor signals only changes, and sending can use up a signal.
                if self._readable:
                    loop.call_soon(self._stirred.set)  # after the others' turn
        finally:
            watching.cancel()
            loop.remove_reader(self._socket.FD)

    @property
    def _readable(self) -> bool:
        return bool(int(self._socket.getsockopt(zmq.EVENTS)) & zmq.POLLIN)

    def _receive(self) -> None:
        for _ in range(_MESSAGES_IN_A_TURN):
            try:
                sender = self._socket.recv(_NOW)
            except zmq.Again:
                return
            frame = self._socket.recv(_NOW, copy=False)
            try:
                if frame.more:
                    self._socket.recv_multipart(_NOW)
                    raise MalformedError("expected one frame, got more")
                self._handle(sender, decode(frame.bytes))
            except MalformedError as error:
                self.counts["malformed"] += 1
                log.warning("dropped a malformed message", worker=sender.hex(), why=str(error))
                if isinstance(error, VersionError):
                    self._echo(sender)  # so that the worker can say so too

    def _handle(self, sender: bytes, message: Message) -> None:
        now, worker = time.monotonic(), self.scheduler.roster.workers.get(sender)
        if worker:
            worker.heard = now
        if isinstance(message, Heartbeat):
            if worker := worker or self._admit(sender, message, now):
                self._answer_heartbeat(worker, message, now)
        elif not isinstance(message, Done | Failed | Goodbye):
            raise MalformedError(f"a worker doesn't send {type(message).__name__}")
        elif worker and isinstance(message, Goodbye):
            self._lose(worker, "it said goodbye")
        elif worker and not isinstance(message, Goodbye):
            self.scheduler.settle(worker, message, now)

    def _admit(self, sender: bytes, heartbeat: Heartbeat, now: float) -> Worker | None:
        if len(self.scheduler.roster.workers) >= limits.WORKERS:
            log.warning("refused a worker past the limit", limit=limits.WORKERS)
            return None
        worker = self.scheduler.join(sender, heartbeat, now)
        log.info(
            "worker joined",
            worker=sender.hex(),
            **heartbeat.model_dump(exclude={"leases", "stuck"}),
        )
        self.on_roster_change()
        return worker

    def _answer_heartbeat(self, worker: Worker, heartbeat: Heartbeat, now: float) -> None:
        # A reconnection can swallow a job or its reply, with no notice to either side.
        for id in worker.leases.keys() - set(heartbeat.leases):
            if now - worker.leases[id].since > self._silence:
                self.scheduler.revoke(worker, id, now)
        if heartbeat.versions != worker.info.versions:  # a new process has imported edited code
            worker.info = heartbeat
            self.scheduler.roster.add(worker)
            self.on_roster_change()
        self.scheduler.note_stuck(worker, heartbeat.stuck)
        wanted = {id for id, lease in worker.leases.items() if lease.wanted}
        stale = [id for id in heartbeat.leases if id not in wanted]
        self._echo(worker.id, stale, self.scheduler.overdue(worker, now, self._silence))

    def _echo(self, worker: bytes, stale: Sequence[int] = (), overdue: Sequence[int] = ()) -> bool:
        runs = [order.key for order in self.scheduler.orders if worker in order.workers]
        echo = Echo(stale=[*stale], overdue=[*overdue], runs=runs, silence=self._silence)
        return self._send(worker, echo)

    def _send_jobs(self) -> None:
        self._send_all(self.scheduler.assign(time.monotonic()))
        if self._timer:
            self._timer.cancel()
        if self.scheduler.held:
            self._timer = asyncio.get_running_loop().call_later(BREEDING_SECONDS, self._stirred.set)

    def _send_all(self, jobs: Iterable[tuple[Worker, Job]]) -> None:
        for worker, job in jobs:
            self.counts["jobs"] += 1
            if not self._send(worker.id, job):
                self._lose(worker, "its connection is closed")

    def _send(self, worker: bytes, message: Message) -> bool:
        try:
            self._socket.send(worker, _NOW_WITH_MORE)
            self._socket.send(encode(message), _NOW)
        except zmq.ZMQError:
            return False
        return True

    def _lose(self, worker: Worker, why: str) -> None:
        self.counts["left"] += 1
        log.info("worker left", worker=worker.id.hex(), why=why)
        self.scheduler.lose(worker, time.monotonic())
        self.on_roster_change()

    async def _watch_for_silence(self) -> None:
        beat = heartbeat_seconds(self._silence)
        while True:
            before = time.monotonic()
            await asyncio.sleep(beat)
            now = time.monotonic()
            for worker in list(self.scheduler.roster.workers.values()):
                worker.heard += now - before - beat  # our own stall isn't their silence
                worker.meter.read(now, worker.evaluations, worker.busy_seconds(now))
                if now - worker.heard > self._silence:
                    self._lose(worker, "it fell silent")
                # ZeroMQ gives no notice of a closed connection, but it refuses to send on one.
                elif now - worker.heard > 2 * beat and not self._echo(worker.id):
                    self._lose(worker, "its connection is closed")
            self.scheduler.blame.review(self.scheduler.orders, now)
            self._send_all(self.scheduler.back_up(now, self._silence))
            self.on_beat()
            self._stirred.set()
