"""A snapshot of the Python objects that a task can reach, to which they can be put back.

An audit uses it to find out why a task's scores don't repeat: because of its own random number
generators, because of other state, or for a reason that lies outside Python's objects.
"""

import collections
import contextlib
import functools
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from cladon.protocol.version import is_users_module

_MOST_OBJECTS = 100_000
_MOST_BYTES = 2**28  # of arrays that are copied. Larger ones are most likely data
_MISSING = object()
_CONTAINERS = (dict, list, set, collections.deque, tuple)


class Part(NamedTuple):
    """One attribute, variable, container, array or generator."""

    name: str
    has_changed: Callable[[], bool]
    restore: Callable[[], object]
    is_generator: bool = False


def snapshot(task: object, *, arrays: bool = True) -> list[Part]:
    """The nearest parts first. Copying the `arrays` may take a while."""
    parts: list[Part] = []
    queue = collections.deque([(type(task).__name__, task)])
    seen: dict[int, object] = {}  # kept alive, so that their ids aren't reused
    room = _MOST_BYTES if arrays else -1
    while queue and len(seen) < _MOST_OBJECTS:
        name, value = queue.popleft()
        if id(value) in seen or isinstance(value, int | float | str | bytes | None):
            continue
        seen[id(value)] = value
        if isinstance(value, np.ndarray) or _is_torch(value, "Tensor"):
            if (size := getattr(value, "nbytes", 0)) <= room:
                room -= size
                parts += _array(name, value)
        elif generator := _generator(name, value):
            parts.append(generator)
        elif isinstance(value, _CONTAINERS):
            parts += [] if isinstance(value, tuple) else [_container(name, value)]
            items = value.values() if isinstance(value, dict) else value
            queue.extend((name, item) for item, _ in zip(items, range(_MOST_OBJECTS), strict=False))
        else:
            for own_name, owner, attribute in _attributes(name, value):
                held = _get(owner, attribute)
                parts.append(_attribute(own_name, owner, attribute, held))
                queue.append((own_name, held))
            queue.extend((name, inner) for inner in _wrapped(value))
    return parts


def _attributes(name: str, value: object) -> Iterator[tuple[str, object, str]]:
    """Each as its name for a message, its owner, and the attribute or key."""
    if isinstance(value, FunctionType):
        if is_users_module(value.__globals__.get("__name__"), value.__code__.co_filename):
            for used in sorted(_names_in(value.__code__) & value.__globals__.keys()):
                yield used, value.__globals__, used
        for free, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            yield free, cell, "cell_contents"
    elif isinstance(value, ModuleType | type):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if is_users_module(module, getattr(sys.modules.get(module), "__file__", "")):
            for key in [key for key in vars(value) if not key.startswith("__")]:
                yield f"{value.__name__}.{key}", value, key
    elif _holds_state(type(value)):
        # The attribute that holds an object says more than that object's class does.
        owner = name if name.count(".") == 1 and not _is_env(value) else type(value).__name__
        for key in [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]:
            yield f"{owner}.{key}", value, key


def _wrapped(value: Any) -> list[object]:
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        return [value.__defaults__, value.__kwdefaults__, vars(value)]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    return list(value.__bases__) if isinstance(value, type) else [type(value)]


def _holds_state(kind: type) -> bool:
    """Putting back the insides of a logger, a thread or a compiler could only do harm."""
    package = kind.__module__.partition(".")[0]
    plumbing = package in sys.stdlib_module_names or package in ("numba", "llvmlite")
    return kind is SimpleNamespace or package == "__main__" or not plumbing


def _is_env(value: object) -> bool:
    return hasattr(type(value), "step") and hasattr(type(value), "reset")


def _is_torch(value: object, kind: str) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], kind))


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return set(code.co_names).union(*nested)


def _get(owner: Any, key: str) -> object:
    if isinstance(owner, dict):
        return owner.get(key, _MISSING)
    if not isinstance(owner, CellType) and key in getattr(owner, "__dict__", ()):
        return vars(owner)[key]
    try:
        return getattr(owner, key)
    except (AttributeError, ValueError):  # an empty slot or cell
        return _MISSING


def _attribute(name: str, owner: Any, key: str, held: object) -> Part:
    def restore() -> None:
        if isinstance(owner, dict):
            owner[key] = held
        else:
            with contextlib.suppress(AttributeError, TypeError):
                (setattr if isinstance(owner, type) else object.__setattr__)(owner, key, held)

    return Part(name, lambda: held is not _MISSING and _get(owner, key) is not held, restore)


def _container(name: str, value: Any) -> Part:
    saved = dict(value) if isinstance(value, dict) else list(value)

    def identities(items: Any) -> list[int]:
        return list(map(id, items.values() if isinstance(items, dict) else items))

    def restore() -> None:
        value.clear()
        (value.update if isinstance(value, dict | set) else value.extend)(saved)

    return Part(name, lambda: identities(value) != identities(saved), restore)


def _array(name: str, value: Any) -> list[Part]:
    if isinstance(value, np.ndarray):
        saved = value.copy()
        part = Part(
            name, lambda: value.tobytes() != saved.tobytes(), lambda: np.copyto(value, saved)
        )
        return [part] if value.flags.writeable else []
    tensor = value.detach().clone()
    return [Part(name, lambda: not tensor.equal(value), lambda: value.detach().copy_(tensor))]


def _generator(name: str, value: Any) -> Part | None:
    source = value.bit_generator if isinstance(value, np.random.Generator) else value
    read: Callable[[], Any]
    write: Callable[[Any], object]
    if isinstance(source, np.random.BitGenerator):
        read, write = lambda: source.state, functools.partial(setattr, source, "state")
    elif isinstance(source, random.Random) and not isinstance(source, random.SystemRandom):
        read, write = source.getstate, source.setstate
    elif isinstance(source, np.random.RandomState):
        read, write = source.get_state, source.set_state
    elif _is_torch(source, "Generator"):
        new = source.get_state().new_tensor
        read, write = (
            lambda: source.get_state().tolist(),
            lambda state: source.set_state(new(state)),
        )
    else:
        return None
    saved: Any = read()

    def has_changed() -> bool:
        return pickle.dumps(read()) != pickle.dumps(saved)

    return Part(name, has_changed, lambda: write(saved), is_generator=True)
