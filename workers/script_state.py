"""What a script has set in its own process, which its tasks must also see in the launcher's worker.

The worker imports the script's helper modules anew. Without this it would evolve a task with those
modules' first values, and not the one that the script has configured.
"""

import argparse
import contextlib
import dataclasses
import functools
import logging
import pickle
import sys
from collections.abc import Collection, Iterator
from pathlib import PurePath
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from cladon.protocol import limits
from cladon.protocol.version import computed_names, is_users_module

# A module that computes one of these, such as a port or a temporary folder, needs its own in
# each process.
_MAY_NAME_A_RESOURCE = (int, str, PurePath)
_DEEPEST = 20


class _Handler(NamedTuple):
    file: str | None  # or else standard output or error
    to_stdout: bool
    level: int
    formatter: logging.Formatter | None


class ProcessSettings:
    """The command line, the recursion limit, and where `logging` writes."""

    def __init__(self) -> None:
        self._argv, self._recursion_limit = sys.argv.copy(), sys.getrecursionlimit()
        self._loggers = dict(_loggers())

    def restore(self) -> None:
        """Before any of the script's modules is imported."""
        sys.argv[:] = self._argv
        sys.setrecursionlimit(max(self._recursion_limit, sys.getrecursionlimit()))

    def restore_logging(self) -> None:
        """After the imports, which may have set some of it up already."""
        for name, (level, propagate, handlers) in self._loggers.items():
            logger = logging.getLogger(name)
            logger.setLevel(level)
            logger.propagate = propagate
            for own in () if logger.handlers else handlers:
                stream = sys.stdout if own.to_stdout else sys.stderr
                handler = (
                    logging.FileHandler(own.file) if own.file else logging.StreamHandler(stream)
                )
                handler.setLevel(own.level)
                handler.setFormatter(own.formatter)
                logger.addHandler(handler)


def module_values(but: Collection[ModuleType]) -> dict[tuple[str, ...], bytes]:
    """The plain data in the user's other modules, by module and name, as far as there is room.

    Each is pickled by itself, so that the worker needn't import a module that no task uses.
    """
    modules = [m for m in sys.modules.copy().values() if _is_users(m) and m not in but]
    sized = [entry for module in modules for entry in _data_in(module)]
    values, room = {}, limits.SCRIPT_STATE_BYTES
    for size, path, value in sorted(sized, key=lambda entry: entry[0]):
        if (room := room - size) >= 0:
            with contextlib.suppress(pickle.PicklingError, AttributeError):  # of a local class
                values[path] = pickle.dumps(value)
    return values


def restore_values(values: dict[tuple[str, ...], bytes]) -> None:
    """In those of the modules that the tasks have imported. Each value is pickled."""
    for (module, *owners, name), value in values.items():
        if module in sys.modules:
            # A module that was edited after the script imported it may lack that class now.
            with contextlib.suppress(AttributeError, TypeError, pickle.PicklingError):
                owner = functools.reduce(getattr, owners, sys.modules[module])
                if pickle.dumps(getattr(owner, name, ...)) != value:  # or its aliases would part
                    setattr(owner, name, pickle.loads(value))


def _is_users(module: object) -> bool:
    own = vars(module) if type(module) is ModuleType else {}
    file = own.get("__file__")
    return bool(file) and is_users_module(own["__name__"], file)


def _data_in(module: ModuleType) -> Iterator[tuple[int, tuple[str, ...], object]]:
    """Its variables, and its classes' attributes, that hold plain data: (bytes, path, value)."""
    computed = computed_names(module.__file__ or "")
    owners: list[tuple[tuple[str, ...], object]] = [((module.__name__,), module)]
    for name, value in vars(module).items():
        is_own_class = isinstance(value, type) and value.__module__ == module.__name__
        if is_own_class and type(value) is type:
            owners.append(((module.__name__, name), value))
    for path, owner in owners:
        for name, value in vars(owner).items():
            is_resource = name in computed and isinstance(value, _MAY_NAME_A_RESOURCE)
            if not (name.startswith("__") or is_resource) and (size := _size(value, _DEEPEST)):
                yield size, (*path, name), value


def _size(value: Any, depth: int) -> int | None:
    """Roughly, in bytes. None unless it is plain data."""
    if isinstance(value, np.ndarray):
        return None if value.dtype.hasobject or type(value) is not np.ndarray else 1 + value.nbytes
    if isinstance(value, int | float | str | bytes | PurePath | np.generic | None):
        return sys.getsizeof(value)
    if type(value) in (argparse.Namespace, SimpleNamespace) or (
        dataclasses.is_dataclass(value) and not isinstance(value, type)
    ):
        value = getattr(value, "__dict__", None) or object()
    if depth == 0 or type(value) not in (list, tuple, set, frozenset, dict):
        return None
    total = 1
    for item in value.items() if isinstance(value, dict) else value:
        if (size := _size(item, depth - 1)) is None or total > limits.SCRIPT_STATE_BYTES:
            return None
        total += size
    return total


def _loggers() -> Iterator[tuple[str, tuple[int, bool, list[_Handler]]]]:
    """The root logger and the user's own. A library sets its loggers up as it is imported."""
    for name, logger in {"": logging.root, **logging.root.manager.loggerDict}.items():
        package = sys.modules.get(name.partition(".")[0])
        is_own = package is None or name == "__main__" or _is_users(package)
        if isinstance(logger, logging.Logger) and is_own:
            handlers = [own for own in map(_handler, logger.handlers) if own]
            if handlers or logger.level:
                yield name, (logger.level, logger.propagate, handlers)


def _handler(handler: logging.Handler) -> _Handler | None:
    formatter = handler.formatter if type(handler.formatter) is logging.Formatter else None
    if isinstance(handler, logging.FileHandler):
        return _Handler(handler.baseFilename, False, handler.level, formatter)
    if isinstance(handler, logging.StreamHandler) and handler.stream in (sys.stdout, sys.stderr):
        return _Handler(None, handler.stream is sys.stdout, handler.level, formatter)
    return None
