"""The workers that are connected, what they offer, and the leases that they hold."""

from __future__ import annotations

from dataclasses import dataclass, field

from cladon.protocol import limits
from cladon.protocol.messages import Heartbeat
from cladon.protocol.tasks import Requirement
from cladon.server.dispatch.meter import Meter
from cladon.server.dispatch.order import Order, Work


@dataclass(eq=False, slots=True)
class Lease:
    order: Order
    work: Work
    since: float
    charged: float  # seconds put on the study's account in advance

    @property
    def wanted(self) -> bool:
        return self.order.open and not self.work.settled


@dataclass(eq=False, slots=True)
class Worker:
    id: bytes
    info: Heartbeat
    heard: float
    leases: dict[int, Lease] = field(default_factory=dict)
    evaluations: int = 0
    seconds: float = 0.0  # that its finished leases took
    stuck: dict[int, Lease] = field(default_factory=dict)  # overdue leases that hold a process
    meter: Meter = field(default_factory=Meter)

    @property
    def has_room(self) -> bool:
        """It adds a spare process for each that is stuck, up to a limit."""
        spare = min(len(self.stuck), limits.SPARE_PROCESSES)
        return len(self.leases) < self.info.processes + spare

    def has_room_for(self, order: Order) -> bool:
        """A study gets no spare process, since it would soon have those stuck too."""
        if order.task.prefers_gpu and self.gpu_is_full:
            return False
        if len(self.leases) < self.info.processes:
            return True
        return self.has_room and all(own.order.study != order.study for own in self.stuck.values())

    def meets(self, need: Requirement) -> bool:
        """A task from an installed package has no version until a run first needs it."""
        version = self.info.versions.get(need.offer, need.version)
        on_device = need.device in (None, self.info.device.partition(":")[0])
        return need.offer in self.info.tasks and on_device and need.version in (None, version)

    @property
    def gpu_is_full(self) -> bool:
        batches = sum(lease.order.task.prefers_gpu for lease in self.leases.values())
        return self.info.device != "cpu" and batches >= limits.GPU_BATCHES

    def busy_seconds(self, now: float) -> float:
        return self.seconds + sum(now - lease.since for lease in self.leases.values())


class Roster:
    def __init__(self) -> None:
        self.workers: dict[bytes, Worker] = {}
        self._offering: dict[Requirement, tuple[dict[bytes, Worker], int]] = {}

    def add(self, worker: Worker) -> None:
        """Also for a worker whose tasks have changed."""
        self.workers[worker.id] = worker
        self._offering.clear()

    def remove(self, worker: Worker) -> None:
        del self.workers[worker.id]
        self._offering.clear()

    def offering(self, need: Requirement) -> tuple[dict[bytes, Worker], int]:
        """The workers that meet that requirement, and how many processes they have."""
        if need not in self._offering:
            workers = {id: worker for id, worker in self.workers.items() if worker.meets(need)}
            self._offering[need] = workers, sum(w.info.processes for w in workers.values())
        return self._offering[need]

    def suitable(self, order: Order) -> tuple[dict[bytes, Worker], int]:
        """The same for a run, less the workers that it has set aside."""
        workers, processes = self.offering(order.need)
        if not order.set_aside:
            return workers, processes
        workers = {id: worker for id, worker in workers.items() if id not in order.set_aside}
        return workers, sum(worker.info.processes for worker in workers.values())
