"""Refusing to go on with a state folder whose task has been edited since."""

import os
from collections.abc import Sequence
from pathlib import Path

from cladon.protocol.description import Description
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.revision import changes_between, differences
from cladon.protocol.tasks import Gym, UserTask
from cladon.workers.catalog import Catalog
from cladon.workers.tracebacks import explain


def check_tasks_unchanged(experiment: Experiment, state: Path, tasks: Sequence[object]) -> None:
    """Before any child starts, since a coordinator would resume the runs at once."""
    plans = _stored_plans(experiment, state)
    if not plans:
        return
    from cladon.workers.trial import FOUND

    described: dict[str, tuple[Description, bool]] = {}
    changes, new_defaults = [], []
    try:
        catalog = Catalog(tasks)
        for treatment, plan in plans.items():
            settings = plan.settings.task
            if settings.offer not in catalog.offers:
                continue
            if (key := settings.model_dump_json()) not in described:  # setting up may be slow
                task = catalog.find(settings.offer)(settings, plan.seed, "cpu")
                described[key] = catalog.describe(task), task.needs_trial
            now, needs_trial = described[key]
            found = now.differences(plan.task, FOUND * needs_trial)
            changes += [f"{settings.name}: {difference}" for difference in found]
            if isinstance(settings, UserTask):
                new_defaults += _effects(experiment, treatment, plan.task, now)
    except Exception as error:
        raise InputError(explain(error)) from None
    if changes:
        version = next(iter(plans.values())).task.version
        raise InputError(
            f"{state} holds runs of another version of the task:\n  "
            + "\n  ".join(dict.fromkeys(changes))
            + "\nTo resume, undo the edit or, if it changes no score, give the task its old"
            f' version, as version="{version}". To score the population again and go on from it,'
            " add rescore=True, or --rescore. To start afresh, use another state folder."
        )

    if new_defaults:
        raise InputError(
            f"{state} holds runs that began with other defaults of the task:\n  "
            + "\n  ".join(dict.fromkeys(new_defaults))
            + "\nTo resume, undo that edit, and give any new stop in the experiment. To start"
            " afresh, use another state folder."
        )


def _effects(
    experiment: Experiment, treatment: str, then: Description, now: Description
) -> list[str]:
    """The settings that the present defaults would change."""
    tasks = then, then.model_copy(update={"defaults": now.defaults})
    return changes_between(*(experiment.settings(treatment, task).model_dump() for task in tasks))


def _stored_plans(experiment: Experiment, state: Path) -> dict[str, Plan]:
    """One for each treatment whose task's code may be the user's."""
    names = experiment.treatment_names
    own = {name for name in names if isinstance(experiment.task_of(name), UserTask | Gym)}
    if not own:
        return {}
    from cladon.server.database import FILENAME
    from cladon.server.store import Store

    if not os.path.exists(state / FILENAME):  # noqa: PTH110 - a wrong path is refused later
        return {}
    store, plans = Store(state), {}
    for summary in store.studies():
        if not differences(store.experiment(summary["id"]), experiment):
            for run in store.study(summary["id"])["runs"]:
                if run["treatment"] in own and (plan := store.plan(run["id"])):
                    own.remove(run["treatment"])
                    plans[run["treatment"]] = plan
    store.close()
    return plans
