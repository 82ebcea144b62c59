"""What may change in an experiment that has begun: only when it stops."""

from collections.abc import Iterator

from pydantic import JsonValue

from cladon.protocol.errors import show
from cladon.protocol.experiment import Experiment, Stop
from cladon.protocol.schema import Document, validate
from cladon.protocol.status import RunStatus


def differences(old: Experiment, new: Experiment) -> list[str]:
    """A line for each change, other than to a `stop`."""
    lines = changes_between(_without_stops(old), _without_stops(new))
    if not lines and list(old.treatments) != list(new.treatments):
        return ["the treatments are in another order"]
    return lines


def changes_between(old: Document, new: Document) -> list[str]:
    return list(_differences(old, new, ""))


def with_stop(experiment: Experiment, changes: Document) -> Experiment:
    """The experiment with those keys of `stop` set in every treatment. None lifts a limit."""
    validate(Stop, changes, "stop")
    document = experiment.model_dump(exclude_unset=True)
    for table in (document, *document.get("treatments", {}).values()):
        if table is document or "stop" in table:
            table["stop"] = table.get("stop", {}) | changes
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


def _without_stops(experiment: Experiment) -> Document:
    return experiment.model_dump(exclude={"stop": True, "treatments": {"__all__": {"stop"}}})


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
