"""Importing the modules that a user names on the command line, and finding their tasks."""

import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from cladon.protocol.errors import InputError
from cladon.protocol.reading import task_name

IMPORTING = "CLADON_IMPORTING"  # the module that is being imported for its tasks or plugins


def import_users(module: str, option: str) -> ModuleType:
    """A module named on the command line, which may lie in the working folder."""
    if not all(part.isidentifier() for part in module.split(".")) or module.endswith(".py"):
        parts = [*Path(module).parts[:-1], Path(module).stem or "my_module"]
        dotted = ".".join(parts) if all(map(str.isidentifier, parts)) else parts[-1]
        example = f"{option.partition(' ')[0]} {dotted}"
        raise InputError(f"{option}: give a module's name, as for import. Perhaps {example}.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    os.environ[IMPORTING] = module
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{option}: {error}.") from None
    finally:
        os.environ.pop(IMPORTING, None)


def tasks_at(location: str) -> list[object]:
    path, colon, name = location.partition(":")
    members = vars(import_users(path, f"--task {location}"))
    tasks = {
        key: value
        for key, value in members.items()
        if task_name(value) and not value.__module__.startswith("cladon.")
    }
    if not colon:  # one without tasks may still have registered environments
        return [task for key, task in tasks.items() if not key.startswith("_")]
    if name not in tasks:
        fix = f"It has: {', '.join(tasks)}." if tasks else "Is @cladon.task(...) above it?"
        loaded = members.get("__file__") or path  # it may not be the module that was meant
        raise InputError(f"--task {location}: {loaded} has no task called {name}. {fix}")
    return [tasks[name]]
