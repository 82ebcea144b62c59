"""What becomes of a worker's reply: sound rows go to their run, and the rest are tried again."""

import numpy as np
import structlog

from cladon.protocol import limits
from cladon.protocol.messages import Done, Failed
from cladon.server.dispatch.blame import Blame
from cladon.server.dispatch.gate import WrongShapeError, judge
from cladon.server.dispatch.order import Answered, Failure, Order, Work
from cladon.server.dispatch.roster import Worker

log = structlog.get_logger()

_UNSOUND = f"The task returned NaN, infinity or more than {limits.SCORE:g}."


class Replies:
    def __init__(self, blame: Blame) -> None:
        self._blame = blame
        self.evaluations = 0  # that passed the gate, since the start

    def take(
        self, order: Order, work: Work, worker: Worker, reply: Done | Failed, now: float
    ) -> None:
        if isinstance(reply, Failed):
            self._blame.failed(order, work, worker, reply, now)
            return
        try:
            self._accept(order, work, worker, reply, now)
        except WrongShapeError as error:
            log.warning("results refused", run=order.run, worker=worker.id.hex(), why=str(error))
            why = f"The worker's results were refused: {error}."
            self._blame.failed(order, work, worker, _error(why), now)

    def _accept(self, order: Order, work: Work, worker: Worker, done: Done, now: float) -> None:
        rows, size, passed = done.rows, len(work.rows), 0
        if work.kind == "audit" and done.verdict is None:
            raise WrongShapeError("an audit has no verdict")
        if work.kind in ("evaluate", "audit"):
            order.platforms.add(done.platform or worker.info.platform)
        if work.kind in ("describe", "evaluate") and done.seconds:
            order.time_limit.observe(size, done.seconds)
        if order.plan and work.kind in ("evaluate", "measure"):
            sound = judge(rows, work.rows["id"], order.plan.columns_of(work.kind))
            order.pace(worker.id, work.kind).observe(size, done.seconds)
            if size == 1 and not sound[0]:
                self._blame.failed(order, work, worker, _error(done.error or _UNSOUND), now)
                return
            if not sound.all():
                for row in np.flatnonzero(~sound).tolist():
                    alone = work.part(row, row + 1)
                    alone.failures.append(Failure(worker.id, "error", done.error or _UNSOUND))
                    order.retry(alone)
                rows, passed = rows.take(np.flatnonzero(sound)), int(sound.argmax())
                if not len(rows):
                    return
        if work.kind == "evaluate":
            order.canary = order.canary or work.rows.take([passed])
            self._blame.succeeded(order, work, worker, now)
            if work.canary_for:
                return
            worker.evaluations += len(rows)
            self.evaluations += len(rows)
            order.patient = True
        order.deliver(Answered(work.kind, done, rows))


def _error(why: str) -> Failed:
    return Failed(lease=0, cause="error", error=why)
