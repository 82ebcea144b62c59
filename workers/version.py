"""A version that follows a task's code, and the code and data of the user's that it refers to.

Comments, docstrings, layout and the rest of the file don't count, and nor do installed libraries.
"""

import argparse
import ast
import dataclasses
import datetime
import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import numbers
import re
import sys
import sysconfig
import textwrap
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_PLAIN = (
    *(type(None), numbers.Number, str, bytes, bytearray, range, slice),
    *(PurePath, enum.Enum, re.Pattern, datetime.date, datetime.timedelta),
)


def version_of(task: object) -> str:
    package = (getattr(task, "__module__", None) or "").partition(".")[0]
    digest = hashlib.sha256()
    for part in _Walk(package).parts(task, frozenset()):
        digest.update(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))
        digest.update(b"\0")
    return f"code {digest.hexdigest()[:12]}"


class _Walk:
    def __init__(self, package: str) -> None:
        self._package = package  # the task's own counts even when it is installed
        self._seen: dict[tuple[int, frozenset[str] | None], object] = {}

    def parts(self, value: Any, names: frozenset[str]) -> Iterator[str | bytes]:
        """`names` are those in the code at hand: of a module, it can reach only them."""
        if isinstance(value, _PLAIN):
            yield repr(value)
            return
        key = id(value), names if isinstance(value, ModuleType) else None
        if key in self._seen:
            return
        self._seen[key] = value  # kept alive, so that its id isn't reused
        if isinstance(value, ModuleType):
            own = vars(value) if self._is_own(value.__name__) else {}
            yield from self.parts({n: own[n] for n in sorted(names & own.keys())}, names)
        elif isinstance(value, FunctionType | type):
            yield value.__qualname__
            if self._is_own(value.__module__):
                inner = self._class(value) if isinstance(value, type) else self._function(value)
                yield from inner
        elif isinstance(value, set | frozenset):
            yield from sorted(repr(item) for item in value if isinstance(item, (*_PLAIN, tuple)))
        elif (members := self._members(value)) is not None:
            for member in members:
                yield from self.parts(member, names)
        elif hasattr(type(value), "__array__"):
            yield from self._array(value)
        else:
            yield type(value).__name__

    def _members(self, value: Any) -> list[Any] | None:
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, list | tuple | deque):
            return [len(value), *value]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        holds_settings = isinstance(value, argparse.Namespace | SimpleNamespace)
        if (
            holds_settings
            or dataclasses.is_dataclass(value)
            or self._is_own(type(value).__module__)
        ):
            return [type(value), object.__getstate__(value)]  # its attributes and its slots
        if hasattr(value, "__wrapped__"):  # a cache, a static method, or compiled code
            return [value.__wrapped__]
        return None

    def _array(self, value: Any) -> Iterator[str | bytes]:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        yield f"{array.dtype} {array.shape}"
        if array.dtype.hasobject:
            yield from self.parts(array.ravel().tolist(), frozenset())
        else:
            yield array.tobytes()

    def _class(self, cls: type) -> Iterator[str | bytes]:
        members = {
            name: member
            for name, member in sorted(vars(cls).items())
            if name != "defaults" and (not name.startswith("__") or inspect.isfunction(member))
        }
        yield from self.parts([cls.__bases__, members], frozenset())

    def _function(self, function: FunctionType) -> Iterator[str | bytes]:
        if inner := getattr(function, "__wrapped__", None):
            yield from self.parts(inner, frozenset())
        if function.__globals__.get("__name__") != function.__module__ and inner:
            return  # the wrapper is a library's
        codes = list(_nested(function.__code__))
        names = frozenset(name for code in codes for name in code.co_names)
        yield from _text(function, codes)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        used = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        referred = [
            {name: function.__globals__[name] for name in used if name in function.__globals__},
            inspect.getclosurevars(function).nonlocals,
            function.__defaults__,
            function.__kwdefaults__,
        ]
        yield from self.parts(referred, names)
        for name in sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}):
            spec = importlib.util.find_spec(name.partition(".")[0]) if name else None
            if spec and spec.has_location and spec.origin and not _is_installed(spec.origin):
                yield Path(spec.origin).read_bytes()

    def _is_own(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package == "cladon":
            return False
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return package in ("__main__", self._package) or bool(file and not _is_installed(file))


def _is_installed(file: str) -> bool:
    parts = Path(file).parts
    in_packages = "site-packages" in parts or "dist-packages" in parts
    return in_packages or file.startswith(sysconfig.get_path("stdlib"))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _text(function: FunctionType, codes: list[CodeType]) -> Iterator[str | bytes]:
    """The source, which is the same under every Python, or the bytecode where there is none."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError, IndexError):
        tree = None
    if isinstance(tree, ast.FunctionDef) and tree.name == function.__code__.co_name:
        tree.decorator_list = []
        tree.body = tree.body[ast.get_docstring(tree) is not None :] or [ast.Pass()]
        yield ast.unparse(tree)
        return
    for code in codes:
        constants = [c for c in code.co_consts if not isinstance(c, CodeType | frozenset)]
        yield from (code.co_code, repr((code.co_names, constants)))
