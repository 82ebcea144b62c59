"""Matching queued work to workers under leases. Times are passed in, and nothing here does I/O."""

import itertools
import secrets
from collections.abc import Iterator, Mapping
from typing import get_args

import structlog

from cladon.protocol import limits
from cladon.protocol.messages import Done, Failed, Heartbeat, Job, JobKind
from cladon.server.dispatch.blame import Blame
from cladon.server.dispatch.order import Failure, Order, Work
from cladon.server.dispatch.replies import Replies
from cladon.server.dispatch.roster import Lease, Roster, Worker
from cladon.server.dispatch.shares import Shares

log = structlog.get_logger()

# A study of quick evaluations has nothing queued while it breeds. Unless its worker waits that
# long for it, a slower study takes the worker after every generation, and nearly all its time.
BREEDING_SECONDS = 0.02
_OVERDUE = 4  # times as long as another worker should need
_STUCK = 10  # times as long as its own worker should need
# Batches this quick are sent ahead, so that a round trip and a wake-up are shared between many.
_QUICK_SECONDS = 0.0005
_AHEAD = 32  # leases for each process


class Scheduler:
    def __init__(self, batch_size: int | None = None, timeout: float | None = None) -> None:
        self.roster = Roster()
        self.blame = Blame(self.roster, timeout)
        self.replies = Replies(self.blame)
        self.seconds = dict.fromkeys(get_args(JobKind), 0.0)  # of workers' time, since the start
        self.orders: set[Order] = set()
        self._largest_batch = batch_size or limits.POPULATION
        self._shares = Shares()
        self._idle: dict[bytes, Worker] = {}
        self._hungry: dict[Worker, Order] = {}  # each has just done a quick batch for that run
        self.held: dict[bytes, tuple[Order, float]] = {}  # waiting for that run, since then
        # A random start, so that no lease from an earlier start of the coordinator is honoured.
        self._lease_ids = itertools.count(secrets.randbits(62))

    @property
    def _backlog(self) -> list[Order]:
        return [order for order in self.orders if order.queue]

    def open(self, order: Order) -> None:
        self.orders.add(order)
        self._shares.open(order)

    def close(self, order: Order) -> None:
        order.close()
        self.orders.remove(order)
        self._shares.close(order)

    def enqueue(self, order: Order, work: Work) -> None:
        self._shares.wake(order)
        order.add(work)

    def join(self, id: bytes, heartbeat: Heartbeat, now: float) -> Worker:
        worker = self._idle[id] = Worker(id, heartbeat, now)
        self.roster.add(worker)
        return worker

    def lose(self, worker: Worker, now: float) -> None:
        """Its work goes to others, and nobody is blamed."""
        for lease in list(worker.leases):
            self.revoke(worker, lease, now)
        self.roster.remove(worker)
        self.blame.expect_workers(now)
        self._idle.pop(worker.id, None)
        self._hungry.pop(worker, None)
        self.held.pop(worker.id, None)
        for order in self.orders:
            order.forget(worker.id)

    def revoke(self, worker: Worker, id: int, now: float) -> None:
        lease = self._release(worker, id, now)
        if lease and lease.wanted and not lease.work.out:
            lease.order.retry(lease.work)

    def assign(self, now: float) -> Iterator[tuple[Worker, Job]]:
        """Lease out batches until no idle worker can take any."""
        while self.blame.canaries:
            worker, order, canary = self.blame.canaries.pop()
            if worker.id in self.roster.workers and order.open:
                yield worker, self._lease(order, canary, worker, now)
            else:
                order.retry(canary)
        for id, (order, since) in list(self.held.items()):
            if order.queue or not order.open or now - since >= BREEDING_SECONDS:
                del self.held[id]
                self._shares.charge(order, now - since)
        while self._idle and (match := self._match(now)):
            order, work, worker = match
            yield worker, self._lease(order, self._take_batch(order, work, worker), worker, now)
        while self._hungry:
            worker, order = self._hungry.popitem()
            most = min(_AHEAD * worker.info.processes, limits.PROCESSES)
            while len(worker.leases) < most and self._may_send_ahead(worker, order):
                batch = self._take_batch(order, order.queue[0], worker)
                yield worker, self._lease(order, batch, worker, now)

    def _may_send_ahead(self, worker: Worker, order: Order) -> bool:
        """Only where no other study, no larger batch and no retry could do better."""
        if not order.queue or worker.id not in self.roster.suitable(order)[0]:
            return False
        if order.task.prefers_gpu or worker.stuck:
            return False
        if any(other.study != order.study for other in self._backlog):
            return False
        work = order.queue[0]
        largest = min(work.left, self._largest_batch)
        quick = order.pace(worker.id, work.kind).estimate(largest)
        return 0 < quick < _QUICK_SECONDS and not work.failures

    def _match(self, now: float) -> tuple[Order, Work, Worker] | None:
        for order in self._shares.in_line(self._backlog):
            suitable, _ = self.roster.suitable(order)
            for worker in self._gpus_first() if order.task.prefers_gpu else self._idle.values():
                id = worker.id
                if id not in suitable or not worker.has_room_for(order):
                    continue
                if id in self.held and self._shares.is_owed(self.held[id][0].study, order):
                    continue
                for work in order.queue:
                    if not work.failures or self.blame.may_try(id, work, order, now):
                        return order, work, worker
        return None

    def _gpus_first(self) -> list[Worker]:
        return sorted(self._idle.values(), key=lambda worker: worker.info.device == "cpu")

    def _take_batch(self, order: Order, work: Work, worker: Worker) -> Work:
        size = 1 if work.is_divisible else work.left
        if work.is_divisible and work.left > 1 and self._largest_batch > 1:
            processes = self.roster.suitable(order)[1]
            pace, chunk = order.pace(worker.id, work.kind), order.task.chunk(worker.info.device)
            size = min(
                pace.batch_size(work.left, order.queued_rows, processes, chunk),
                order.rows_in_a_message(work),
                self._largest_batch,
            )
        return order.take(work, size)

    def overdue(self, worker: Worker, now: float, patience: float) -> list[int]:
        """Its leases that have taken far longer than that run's work does."""
        return [
            id
            for id, lease in worker.leases.items()
            if now - lease.since
            > max(patience, _STUCK * lease.charged, 2 * lease.order.time_limit.longest)
        ]

    def note_stuck(self, worker: Worker, places: Mapping[str, str]) -> None:
        """Where its processes are with overdue leases, by those leases' numbers."""
        worker.stuck = {id: lease for id, lease in worker.leases.items() if str(id) in places}
        for id, lease in worker.stuck.items():
            if lease.wanted:
                lease.order.stuck[id] = lease.work.kind, worker.info.name, places[str(id)]
            else:  # its copy has answered, so the run doesn't wait for it
                lease.order.stuck.pop(id, None)
        if worker.has_room:
            self._idle.setdefault(worker.id, worker)

    def back_up(self, now: float, patience: float) -> Iterator[tuple[Worker, Job]]:
        """Give an idle worker one copy of an overdue batch. The first result counts."""
        leases = [(w, lease) for w in self.roster.workers.values() for lease in w.leases.values()]
        for holder, lease in leases:
            order, batch, age = lease.order, lease.work, now - lease.since
            if not lease.wanted or batch.copies > 1 or age < patience:
                continue
            suitable, _ = self.roster.suitable(order)
            idle = (w for id, w in self._idle.items() if id in suitable and w is not holder)
            others = (worker for worker in idle if worker.has_room_for(order))
            if batch.kind == "evaluate" and not batch.canary_for and (worker := next(others, None)):
                # An idle worker with no record may as well try, but the others must promise more.
                expected = order.pace(worker.id, batch.kind).estimate(len(batch.rows))
                if age > _OVERDUE * expected:
                    log.info("batch copied", run=order.run, worker=holder.id.hex(), seconds=age)
                    yield worker, self._lease(order, batch, worker, now)

    def _lease(self, order: Order, batch: Work, worker: Worker, now: float) -> Job:
        id, size, kind = next(self._lease_ids), len(batch.rows), batch.kind
        if batch.audit:
            size, kind = size + batch.audit.new_trials, "evaluate"
        estimate = order.pace(worker.id, kind).estimate(size)
        worker.leases[id] = Lease(order, batch, now, estimate)
        order.leases += 1
        order.workers.add(worker.id)
        batch.copies += 1
        batch.out += 1
        self._shares.serve(order)
        self._shares.charge(order, estimate)
        self.held.pop(worker.id, None)
        self._idle.pop(worker.id, None)
        if worker.has_room:
            self._idle[worker.id] = worker  # at the back, so that batches spread over machines

        return order.job(id, batch)

    def settle(self, worker: Worker, reply: Done | Failed, now: float) -> None:
        """Take a worker's reply. One that is late or repeated has no lease, and is ignored."""
        lease = self._release(worker, reply.lease, now)
        if lease is None or not lease.wanted:
            return
        order, work = lease.order, lease.work
        if isinstance(reply, Failed) and work.out:
            if reply.cause == "timeout":
                work.failures.append(Failure(worker.id, reply.cause, reply.error))
            return  # the other copy may yet succeed
        work.settled = True
        self.replies.take(order, work, worker, reply, now)
        if isinstance(reply, Failed):
            return
        if reply.seconds < _QUICK_SECONDS:
            self._hungry[worker] = order
        if not (order.queue or order.leases) and self._backlog:
            self.held[worker.id] = order, now

    def _release(self, worker: Worker, id: int, now: float) -> Lease | None:
        lease = worker.leases.pop(id, None)
        if lease:
            lease.order.leases -= 1
            lease.order.stuck.pop(id, None)
            worker.stuck.pop(id, None)
            lease.work.out -= 1
            worker.seconds += now - lease.since
            self.seconds[lease.work.kind] += now - lease.since
            self._shares.charge(lease.order, now - lease.since - lease.charged)
            if worker.has_room:
                self._idle[worker.id] = worker
            else:
                self._idle.pop(worker.id, None)
        return lease
