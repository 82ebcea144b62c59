"""What may change in an experiment that has begun: its stop, and what alters no result."""

from collections.abc import Iterator

from pydantic import JsonValue

from cladon.protocol.errors import show
from cladon.protocol.experiment import Experiment, Stop
from cladon.protocol.schema import Document, Model, validate
from cladon.protocol.status import RunStatus
from cladon.protocol.tasks import Timeout

FREE_TASK_KEYS = ("timeout", "device")
MAY_CHANGE = "name, stop, task.timeout and task.device"


class Resumption(Model):
    """What may be asked for when a study is resumed."""

    timeout: Timeout | None = None  # a new task.timeout
    audit: bool = False  # check finished runs too against the task as it is now
    rescore: bool = False  # score each population again under the task as it is now, and go on


def differences(old: Experiment, new: Experiment) -> list[str]:
    """A line for each change that a study can't take."""
    lines = changes_between(_fixed_part(old), _fixed_part(new))
    if not lines and list(old.treatments) != list(new.treatments):
        return ["the treatments are in another order"]
    return lines


def changes_between(old: Document, new: Document) -> list[str]:
    return list(_differences(old, new, ""))


def with_stop(experiment: Experiment, changes: Document) -> Experiment:
    """The experiment with those keys of `stop` set in every treatment. None lifts a limit."""
    validate(Stop, changes, "stop")
    return with_keys(experiment, "stop", changes)


def with_keys(experiment: Experiment, name: str, changes: Document) -> Experiment:
    """The experiment with those keys of the table of that name set in every treatment."""
    document = experiment.model_dump(exclude_unset=True)
    for table in (document, *document.get("treatments", {}).values()):
        if table is document or isinstance(table.get(name), dict):
            table[name] = table.get(name, {}) | changes
    revised = validate(Experiment, document)
    revised.check()
    return revised


def reached(stop: Stop, run: RunStatus) -> list[str]:
    """The keys of `stop` that the run has reached."""
    done = {
        "generations": run["generations"],
        "evaluations": run["evaluations"],
        "seconds": run["seconds"],
        "fitness": run.get("assured_fitness", run["best_fitness"]),
    }
    limits = stop.model_dump(exclude_none=True)
    return [k for k, limit in limits.items() if (value := done[k]) is not None and value >= limit]


def _fixed_part(experiment: Experiment) -> Document:
    """A run keeps its task's version itself, so a pinned one isn't compared here."""
    document = experiment.model_dump(exclude={"name", "versions"})
    for table in (document, *document["treatments"].values()):
        table.pop("stop", None)
        task = table.get("task", {})
        keys = {"name": task} if isinstance(task, str) else task
        table["task"] = {key: value for key, value in keys.items() if key not in FREE_TASK_KEYS}
    return document


def _differences(old: JsonValue, new: JsonValue, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if path == ".treatments" and (key in old) != (key in new):
                yield f"treatments.{key} was {'removed' if key in old else 'added'}"
            else:
                yield from _differences(old.get(key), new.get(key), f"{path}.{key}")
    elif old != new:
        was, now = ("not set" if value is None else show(value) for value in (old, new))
        yield f"{path[1:]} was {was}, and is now {now}"
