"""Each reason for which a run can wait, in words."""

from cladon.protocol.errors import show
from cladon.protocol.extras import TASK_EXTRAS
from cladon.protocol.status import Wait
from cladon.protocol.tasks import Requirement
from cladon.server.dispatch.order import Order
from cladon.server.dispatch.roster import Roster

FOR_ITS_TURN = Wait(
    cause="turn",
    subject="its turn",
    message="Waiting its turn: the workers are busy with other runs.",
)
_ACTIVITIES = {
    "describe": "setting up or trying the task",
    "audit": "the audit of its scores",
    "finalize": "the last test of the champion",
}


def for_worker(roster: Roster, need: Requirement) -> Wait:
    message = f"Waiting for a worker that offers {need}."
    offered = roster.offering(need._replace(version=None))[0].values()
    if others := sorted({show(w.info.versions.get(need.offer)) for w in offered}):
        message += (
            f" The connected ones have {', '.join(others)}. Give them the code that was submitted,"
            " and restart them."
        )
    elif need.offer in TASK_EXTRAS:
        message += f" It needs the {TASK_EXTRAS[need.offer][1]} extra."
    return Wait(cause="worker", subject=str(need), message=message)


def for_store(why: str) -> Wait:
    message = f"Waiting for the store. {why} The run then goes on by itself."
    return Wait(cause="store", subject="the store", message=message)


def of_active_run(roster: Roster, order: Order, starved: bool) -> Wait | None:
    """`starved` says that its work has been queued for long, with none of it at a worker."""
    if not roster.suitable(order)[1]:
        if not order.set_aside:
            return for_worker(roster, order.need)
        why = next(reversed(order.set_aside.values())).rpartition("\n")[2]
        subject = f"{order.need} and doesn't fail ({why})"
        message = f"Waiting for a worker that offers {subject}."
        return Wait(cause="worker", subject=subject, message=message)
    for kind, host, place in order.stuck.values():
        activity = _ACTIVITIES.get(kind, "an evaluation")
        message = f"Waiting for {activity}, which is taking long on {host}, at {place}."
        if kind not in _ACTIVITIES:
            limit = order.time_limit.seconds
            message += f" An evaluation is ended after {limit:g} s, or as task.timeout says."
        return Wait(cause="slow task", subject=f"{activity} at {place}", message=message)
    return FOR_ITS_TURN if starved else None
