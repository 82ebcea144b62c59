"""Matching queued work to workers under leases. Times are passed in, and nothing here does I/O."""

import itertools
import secrets
from collections.abc import Iterator

import numpy as np
import structlog

from cladon.protocol import limits
from cladon.protocol.messages import Done, Failed, Heartbeat, Job, JobKind
from cladon.protocol.table import Table
from cladon.server.dispatch.blame import Blame
from cladon.server.dispatch.gate import WrongShapeError, judge
from cladon.server.dispatch.order import Answered, Order, Work
from cladon.server.dispatch.roster import Lease, Roster, Worker
from cladon.server.dispatch.shares import Shares

log = structlog.get_logger()

# A study of quick evaluations has nothing queued while it breeds. Unless its worker waits that
# long for it, a slower study takes the worker after every generation, and nearly all its time.
BREEDING_SECONDS = 0.02
_OVERDUE = 4  # times as long as another worker should need
_COPIES = 3
# Batches this quick are sent ahead, so that a round trip and a wake-up are shared between many.
_QUICK_SECONDS = 0.0005
_AHEAD = 32  # leases for each process


class Scheduler:
    def __init__(self, batch_size: int | None = None, timeout: float | None = None) -> None:
        self.roster = Roster()
        self.blame = Blame(self.roster, self._retry, timeout)
        self.evaluations = 0  # that passed the gate, since the start
        self.orders: set[Order] = set()
        self._largest_batch = batch_size or limits.POPULATION
        self._shares = Shares()
        self._backlog: set[Order] = set()
        self._idle: dict[bytes, Worker] = {}
        self._hungry: dict[Worker, Order] = {}  # each has just done a quick batch for that run
        self.held: dict[bytes, tuple[Order, float]] = {}  # waiting for that run, since then
        # A random start, so that no lease from an earlier start of the coordinator is honoured.
        self._lease_ids = itertools.count(secrets.randbits(62))

    def open(self, order: Order) -> None:
        self.orders.add(order)
        self._shares.open(order)

    def close(self, order: Order) -> None:
        order.open = False
        order.queue.clear()
        self.orders.remove(order)
        self._backlog.discard(order)
        self._shares.close(order)

    def enqueue(self, order: Order, kind: JobKind, rows: Table) -> None:
        self._shares.wake(order)
        order.queue.append(Work(kind, rows))
        order.queued_rows += len(rows)
        self._backlog.add(order)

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
            self._retry(lease.order, lease.work)

    def assign(self, now: float) -> Iterator[tuple[Worker, Job]]:
        """Lease out batches until no idle worker can take any."""
        while self.blame.controls:
            worker, order, control = self.blame.controls.pop()
            if worker.id in self.roster.workers and order.open:
                yield worker, self._lease(order, control, worker, now)
            else:
                self._retry(order, control)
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
                if id not in suitable or (
                    id in self.held and self._shares.is_owed(self.held[id][0].study, order)
                ):
                    continue
                for work in order.queue:
                    if not work.failures or self.blame.may_try(id, work, order, now):
                        return order, work, worker
        return None

    def _gpus_first(self) -> list[Worker]:
        """The idle workers, less those whose GPU is full: all their processes share it."""
        idle = (worker for worker in self._idle.values() if not worker.gpu_is_full)
        return sorted(idle, key=lambda worker: worker.info.device == "cpu")

    def _take_batch(self, order: Order, work: Work, worker: Worker) -> Work:
        size = 1
        if work.left > 1 and self._largest_batch > 1:
            processes = self.roster.suitable(order)[1]
            pace, chunk = order.pace(worker.id, work.kind), order.task.chunk(worker.info.device)
            size = min(
                pace.batch_size(work.left, order.queued_rows, processes, chunk),
                max(1, limits.BATCH_BYTES * len(work.rows) // self._bytes(order, work)),
                self._largest_batch,
            )
        rows = work.rows.slice(work.sent, work.sent + size)
        work.sent += size
        order.queued_rows -= size
        if not work.left:
            order.queue.remove(work)
        if not order.queue:
            self._backlog.remove(order)
        return Work(work.kind, rows, failures=[*work.failures])

    def back_up(self, now: float, patience: float) -> Iterator[tuple[Worker, Job]]:
        """Give idle workers copies of overdue batches. The first result counts."""
        leases = [(w, lease) for w in self.roster.workers.values() for lease in w.leases.values()]
        for holder, lease in leases:
            order, batch, age = lease.order, lease.work, now - lease.since
            if not lease.wanted or batch.copies >= _COPIES or age < patience * batch.copies:
                continue
            suitable, _ = self.roster.suitable(order)
            others = (w for id, w in self._idle.items() if id in suitable and w is not holder)
            if (
                batch.kind == "evaluate"
                and not batch.control_for
                and (worker := next(others, None))
            ):
                # An idle worker with no record may as well try, but the others must promise more.
                expected = order.pace(worker.id, batch.kind).estimate(len(batch.rows))
                if age > _OVERDUE * expected * batch.copies:
                    log.info("batch copied", run=order.run, worker=holder.id.hex(), seconds=age)
                    yield worker, self._lease(order, batch, worker, now)

    def _lease(self, order: Order, batch: Work, worker: Worker, now: float) -> Job:
        id, size = next(self._lease_ids), len(batch.rows)
        estimate = order.pace(worker.id, batch.kind).estimate(size)
        worker.leases[id] = Lease(order, batch, now, estimate)
        order.leases += 1
        batch.copies += 1
        batch.out += 1
        self._shares.serve(order)
        self._shares.charge(order, estimate)
        self.held.pop(worker.id, None)
        self._idle.pop(worker.id, None)
        if worker.has_room:
            self._idle[worker.id] = worker  # at the back, so that batches spread over machines

        plan = order.task.model_dump_json() if batch.kind == "describe" else order.plan_json
        return Job(
            lease=id, kind=batch.kind, plan=plan, rows=batch.rows, timeout=_timeout(order, batch)
        )

    @staticmethod
    def _bytes(order: Order, work: Work) -> int:
        """Of the genomes or of their results, whichever is more."""
        return max(work.rows.nbytes, len(work.rows) * order.result_bytes)

    def settle(self, worker: Worker, reply: Done | Failed, now: float) -> None:
        """Take a worker's reply. One that is late or repeated has no lease, and is ignored."""
        lease = self._release(worker, reply.lease, now)
        if lease is None or not lease.wanted:
            return
        order, work = lease.order, lease.work
        if isinstance(reply, Failed) and work.out:
            return  # another copy may yet succeed
        work.settled = True
        if isinstance(reply, Failed):
            self.blame.failed(order, work, worker, reply.cause, reply.error, now)
            return
        try:
            self._accept(order, work, worker, reply, now)
        except WrongShapeError as error:
            log.warning("results refused", run=order.run, worker=worker.id.hex(), why=str(error))
            why = f"The worker's results were refused: {error}."
            self.blame.failed(order, work, worker, "error", why, now)
        if reply.seconds < _QUICK_SECONDS:
            self._hungry[worker] = order
        if self._backlog and not order.queue and not order.leases:
            self.held[worker.id] = order, now

    def _accept(self, order: Order, work: Work, worker: Worker, done: Done, now: float) -> None:
        rows, size, passed = done.rows, len(work.rows), 0
        if order.plan and work.kind in ("evaluate", "measure"):
            sound = judge(rows, work.rows["id"], order.plan.columns_of(work.kind))
            order.pace(worker.id, work.kind).observe(size, done.seconds)
            if size == 1 and not sound[0]:
                error = (
                    done.error or f"The task returned NaN, infinity or more than {limits.SCORE:g}."
                )
                self.blame.failed(order, work, worker, "error", error, now)
                return
            if not sound.all():
                for row in np.flatnonzero(~sound).tolist():
                    self._retry(order, Work(work.kind, work.rows.slice(row, row + 1)))
                rows, passed = rows.take(np.flatnonzero(sound)), int(sound.argmax())
                if not len(rows):
                    return
        if work.kind == "evaluate":
            order.control = order.control or work.rows.take([passed])
            self.blame.succeeded(order, work, worker, now)
            if work.control_for:
                return
            worker.evaluations += len(rows)
            self.evaluations += len(rows)
            order.platforms.add(worker.info.platform)
            order.patient = True
        order.deliver(Answered(work.kind, done, rows))

    def _retry(self, order: Order, work: Work) -> None:
        work = work.control_for or work
        if order.open:
            # Without a control, untried rows come first, as one of them may become it.
            add = (
                order.queue.append
                if work.failures and not order.control
                else order.queue.appendleft
            )
            add(Work(work.kind, work.rows, failures=work.failures))
            order.queued_rows += len(work.rows)
            self._backlog.add(order)

    def _release(self, worker: Worker, id: int, now: float) -> Lease | None:
        lease = worker.leases.pop(id, None)
        if lease:
            lease.order.leases -= 1
            lease.work.out -= 1
            worker.seconds += now - lease.since
            self._shares.charge(lease.order, now - lease.since - lease.charged)
            if worker.has_room:
                self._idle[worker.id] = worker
        return lease


def _timeout(order: Order, batch: Work) -> float | None:
    one = order.task.timeout
    if one is None or batch.kind in ("describe", "measure"):
        return None
    if batch.kind == "finalize":
        return limits.FINALIZE_SECONDS + 100 * one
    # A batch is meant to be short. One that isn't is only split, so no row is wronged.
    return one + (4 * limits.BATCH_SECONDS if len(batch.rows) > 1 else 0)
