"""The workers that are connected, what they offer, and the leases that they hold."""

from __future__ import annotations

from dataclasses import dataclass, field

from cladon.protocol import limits
from cladon.protocol.messages import Heartbeat
from cladon.protocol.tasks import TaskSettings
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
    meter: Meter = field(default_factory=Meter)

    @property
    def has_room(self) -> bool:
        return len(self.leases) < self.info.processes

    @property
    def gpu_is_full(self) -> bool:
        batches = sum(lease.order.task.prefers_gpu for lease in self.leases.values())
        return self.info.device != "cpu" and batches >= limits.GPU_BATCHES

    def busy_seconds(self, now: float) -> float:
        return self.seconds + sum(now - lease.since for lease in self.leases.values())


class Roster:
    def __init__(self) -> None:
        self.workers: dict[bytes, Worker] = {}
        self._offering: dict[tuple[str, str | None], tuple[dict[bytes, Worker], int]] = {}

    def add(self, worker: Worker) -> None:
        self.workers[worker.id] = worker
        self._offering.clear()

    def remove(self, worker: Worker) -> None:
        del self.workers[worker.id]
        self._offering.clear()

    def offering(self, task: TaskSettings) -> tuple[dict[bytes, Worker], int]:
        """The workers that offer this task on its device, and how many processes they have."""
        key = task.offer, task.device
        if key not in self._offering:
            workers = {
                id: worker
                for id, worker in self.workers.items()
                if task.offer in worker.info.tasks
                and task.device in (None, worker.info.device.partition(":")[0])
            }
            self._offering[key] = workers, sum(w.info.processes for w in workers.values())
        return self._offering[key]

    def suitable(self, order: Order) -> tuple[dict[bytes, Worker], int]:
        """The same for a run, less the workers that it has set aside."""
        workers, processes = self.offering(order.task)
        if not order.set_aside:
            return workers, processes
        workers = {id: worker for id, worker in workers.items() if id not in order.set_aside}
        return workers, sum(worker.info.processes for worker in workers.values())
