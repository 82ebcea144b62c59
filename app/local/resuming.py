"""Refusing to go on with a state folder whose task has been edited since."""

from collections.abc import Sequence
from pathlib import Path

from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.revision import differences
from cladon.protocol.tasks import Gym, UserTask
from cladon.workers.catalog import Catalog
from cladon.workers.tracebacks import explain


def check_tasks_unchanged(experiment: Experiment, state: Path, tasks: Sequence[object]) -> None:
    """Before any child starts, since a coordinator would resume the runs at once."""
    plans = _stored_plans(experiment, state)
    if not plans:
        return
    from cladon.workers.trial import FOUND

    try:
        catalog = Catalog(tasks)
        changes = []
        for plan in plans:
            settings = plan.settings.task
            if settings.offer in catalog.offers:
                task = catalog.find(settings.offer)(settings, plan.seed, "cpu")
                found = catalog.describe(task).differences(plan.task, FOUND * task.needs_trial)
                changes += [f"{settings.name}: {difference}" for difference in found]
    except Exception as error:
        raise InputError(explain(error)) from None
    if changes:
        raise InputError(
            f"{state} holds runs of another version of the task:\n  "
            + "\n  ".join(dict.fromkeys(changes))
            + "\nA version follows the task's code and the data that it refers to. To resume, undo"
            " the edit or, if it changes no score, give the task its old version, as"
            f' version="{plans[0].task.version}". To start afresh, use another state folder.'
        )


def _stored_plans(experiment: Experiment, state: Path) -> list[Plan]:
    """One for each of the experiment's tasks whose code may be the user's."""
    names = experiment.treatment_names
    own = {name for name in names if isinstance(experiment.task_of(name), UserTask | Gym)}
    if not own:
        return []
    from cladon.server.database import FILENAME
    from cladon.server.store import Store

    if not (state / FILENAME).exists():
        return []
    store, plans = Store(state), {}
    for summary in store.studies():
        if not differences(store.experiment(summary["id"]), experiment):
            for run in store.study(summary["id"])["runs"]:
                if run["treatment"] in own and (plan := store.plan(run["id"])):
                    own.remove(run["treatment"])
                    plans[plan.settings.task.model_dump_json()] = plan
    store.close()
    return list(plans.values())
