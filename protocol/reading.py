"""From a file, a mapping or a typed object to a checked experiment."""

import json
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np

from cladon.protocol import limits
from cladon.protocol.errors import InputError, naming, show
from cladon.protocol.experiment import Experiment
from cladon.protocol.schema import Document, Model, validate
from cladon.protocol.starting import carry_networks
from cladon.protocol.version import version_of

_DEEPEST = 6  # tables within tables that are searched for code

Source: TypeAlias = (
    str | os.PathLike[str] | Mapping[str, object] | Experiment | Callable[..., object]
)


def read_experiment(source: Source, **changes: object) -> Experiment:
    """The experiment in `source`, with `changes` replacing its top-level keys.

    A `task` without a name sets options of the experiment's own.
    A name that may be a plugin's passes, as it is the coordinator that must have the plugin.
    """
    if isinstance(source, Experiment):
        source = source.model_dump(exclude_unset=True)
    elif name := task_name(source):
        if not isinstance(options := changes.get("task", {}), Mapping):
            raise InputError(f"task must be a dict of {name}'s options, not {show(options)}.")
        source = {"task": {"name": name}}
    changes = _with_networks(changes, Path())
    if isinstance(source, Mapping):
        return _check(_changed(source, Path(), changes))
    if callable(source):
        refuse_instance(source)
        raise InputError(
            f"{getattr(source, '__name__', 'That')} isn't a task yet. Put"
            " @cladon.task(inputs=..., outputs=...) above it."
        )
    if not isinstance(source, str | os.PathLike):
        refuse_instance(source)
        raise InputError(
            f"An experiment is a task, a file's path or a dict, not {type(source).__name__}."
        )
    with naming(source):
        return _check(_changed(_read_file(Path(source)), Path(source).parent, changes))


def read_runnable(source: Source, **changes: object) -> Experiment:
    """The same for a process that has loaded the coordinator's plugins."""
    experiment = read_experiment(source, **changes)
    with naming(source):
        experiment.check_known()
    return experiment


def task_name(value: object) -> str | None:
    """The name of a `@cladon.task` or a `cladon.Task`, which is all that experiments hold of it."""
    name = getattr(value, "task_name", None)
    is_instance = hasattr(type(value), "task_name")
    return name if callable(value) and isinstance(name, str) and not is_instance else None


def tasks_in(written: object) -> Iterator[object]:
    """The functions and classes that stand for their names in an experiment."""
    if task_name(written):
        yield written
    elif isinstance(written, Mapping | list):
        for value in written.values() if isinstance(written, Mapping) else written:
            yield from tasks_in(value)


def read_submission(source: Source, **changes: object) -> Experiment:
    """The experiment, with the version pinned of each task that it gives as a function or class."""
    experiment = read_experiment(source, **changes)
    pins = {task_name(task): version_of(task) for task in tasks_in([source, changes])}
    if pins:
        return experiment.model_copy(update={"versions": pins | experiment.versions})
    return experiment


def refuse_instance(value: object) -> None:
    if task_name(type(value)):
        name = type(value).__name__
        raise InputError(
            f"Pass the class {name}, not an instance of it. Its options go in task={{...}}, and"
            " reach its setup()."
        )


def _changed(
    document: Mapping[str, object], folder: Path, changes: Mapping[str, object]
) -> dict[str, object]:
    kept = {key: value for key, value in document.items() if key not in changes}
    changed = _with_networks(kept, folder) | dict(changes)
    task, options = document.get("task"), changes.get("task")
    if task and isinstance(options, Mapping) and "name" not in options:
        changed["task"] = {**(task if isinstance(task, Mapping) else {"name": task}), **options}
    return changed


def _with_networks(document: Mapping[str, object], folder: Path) -> dict[str, object]:
    document = dict(document)
    if "start_from" in document:
        document["start_from"] = carry_networks(document["start_from"], folder)
    if isinstance(treatments := document.get("treatments"), Mapping):
        document["treatments"] = {
            name: _with_networks(changes, folder) if isinstance(changes, Mapping) else changes
            for name, changes in treatments.items()
        }
    return document


def parse_experiment(body: bytes) -> Experiment:
    """The experiment in the JSON body of a request."""
    experiment = _check(_parse(body, "JSON"))
    experiment.check_known()
    return experiment


def parse_document(body: bytes) -> Document:
    """Any JSON table in the body of a request."""
    return cast(Document, _parse(body, "JSON"))


def _read_file(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.EXPERIMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}.") from None
    return _parse(content, "JSON" if path.suffix.lower() == ".json" else "TOML")


def _parse(content: bytes, language: str) -> dict[str, object]:
    _check_size(len(content))
    try:
        text = content.decode("utf-8-sig")
        document = json.loads(text) if language == "JSON" else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} isn't UTF-8. Save the text as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this isn't valid {language}: {error}.") from None
    if not isinstance(document, dict):
        raise InputError(f"an experiment is a table of settings, not {show(document)}.")
    return document


def _check(document: Mapping[str, object]) -> Experiment:
    _refuse_code(document, "")
    # By way of JSON, so that a file, a dict and a request with the same content mean the same.
    try:
        text = json.dumps(document, default=_plain, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the experiment can't be written as JSON: {error}.") from None
    _check_size(len(text))
    document = json.loads(text)
    if not document.keys() - Experiment.model_fields.keys() and "task" not in document:
        raise InputError('task is missing. Add a [task] table with name = "retina", for example.')
    experiment = validate(Experiment, document)
    experiment.check()
    return experiment


def _refuse_code(value: object, path: str) -> None:
    """Otherwise a function or an environment would pass as the text that Python prints for it."""
    if isinstance(value, Mapping):
        for key, item in value.items() if path.count(".") < _DEEPEST else ():
            _refuse_code(item, f"{path}.{key}")
        return
    if path.endswith(".objectives") and isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _refuse_code(item, f"{path}[{index}]")
    refuse_instance(value)
    is_env = hasattr(value, "action_space") or (callable(value) and path.endswith("task.env"))
    if is_env:
        raise InputError(
            f"{path[1:]} takes the id of an environment, not the environment itself. Register"
            ' yours first, as gymnasium.register("Mine-v0", entry_point=MyEnv), and give that id.'
        )
    if callable(value) and not task_name(value):
        name = getattr(value, "__name__", type(value).__name__)
        advice = {
            "stop": 'Give limits, as stop={"generations": 100, "fitness": 0.99}.',
            "task": "For a task, put @cladon.task(inputs=..., outputs=...) above it.",
        }.get(path.rpartition(".")[2], "Give a name or a value.")
        raise InputError(
            f"{path[1:]} can't be {name}: an experiment holds data, not code. {advice}"
        )


def _check_size(size: int) -> None:
    if size > limits.EXPERIMENT_BYTES:
        raise InputError(f"the experiment is past the limit of {limits.EXPERIMENT_BYTES:,} bytes.")


def _plain(value: object) -> object:
    if isinstance(value, Model):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    return task_name(value) or str(value)
