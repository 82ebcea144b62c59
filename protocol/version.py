"""A task's version: a hash of its source, and of the definitions that this source refers to.

Only text is read, so using a task never changes its version. Comments, docstrings, layout and the
rest of the file don't count, and nor do installed libraries. What the text doesn't show, such as
the content of a data file, is left to the audit.
"""

import ast
import contextlib
import copy
import functools
import hashlib
import importlib.util
import inspect
import linecache
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_Function = ast.FunctionDef | ast.Lambda
_Import = ast.Import | ast.ImportFrom
_Assignment = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.withitem


def version_of(task: Any) -> str:
    """The version that a `@cladon.task` or a `cladon.Task` declares, or else its source's."""
    declared = task.version if hasattr(task, "version") else task.declaration["version"]
    return str(task.source_version if declared is None else declared)


def source_version(task: Any) -> str:
    """Call this where the function or class is defined, while its file still holds that code."""
    hasher = _SourceHasher(str(getattr(task, "__module__", "")).partition(".")[0])
    for part in task.__mro__ if isinstance(task, type) else [inspect.unwrap(task)]:
        hasher.add_task(part)
    return f"code {hasher.digest.hexdigest()[:16]}"


def environment_version(spec: Any) -> str:
    """Of a Gymnasium spec. It is kept with the spec, so that it travels to a launcher's worker."""
    if "source_version" not in vars(spec):
        entry = spec.entry_point
        vars(spec)["source_version"] = entry if isinstance(entry, str) else source_version(entry)
    return str(spec.source_version)


def is_installed(file: str) -> bool:
    """Whether that file belongs to Python or to an installed library."""
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_packages or file.startswith((sysconfig.get_path("stdlib"), "<frozen"))


def is_users_module(module: str | None, file: str | None) -> bool:
    package = (module or "").partition(".")[0]
    is_ours = package == "cladon" or package in sys.stdlib_module_names
    return package == "__main__" or not (is_ours or is_installed(file or ""))


def computed_names(file: str) -> set[str]:
    """The module's variables and its classes' attributes that get their value from a call."""
    nodes = list(_top_level(_parse("".join(linecache.getlines(file)))))
    nodes += [inner for n in nodes if isinstance(n, ast.ClassDef) for inner in _top_level(n)]
    return _union(
        _names_bound(node)
        for node in nodes
        if isinstance(node, _Assignment) and any(isinstance(n, ast.Call) for n in ast.walk(node))
    )


class _SourceHasher:
    def __init__(self, package: str) -> None:
        self._package = package  # the task's own counts even when it is installed
        self._seen: set[str] = set()
        self._trees: dict[str, ast.Module] = {}
        self._imported: set[tuple[str, frozenset[str]]] = set()
        self.digest = hashlib.sha256()

    def add_task(self, part: Any) -> None:
        """A task's function, or one of the classes that it extends."""
        module = str(getattr(part, "__module__", ""))
        members = vars(part).values() if isinstance(part, type) else [part]
        functions = [f for f in members if inspect.isfunction(f) and f.__module__ == module]
        codes = [inspect.unwrap(function).__code__ for function in functions]
        # A notebook's cells have no module file, so a function's own file comes first.
        file = codes[0].co_filename if codes else getattr(sys.modules.get(module), "__file__", None)
        if not file or not self._is_own(module, file):
            return
        line = codes[0].co_firstlineno if codes else 0
        found = [
            node
            for node in ast.walk(self._tree(file))
            if isinstance(node, _Function | ast.ClassDef)
            and getattr(node, "name", "<lambda>") == getattr(part, "__name__", None)
        ]
        if found:
            nearest = min(found, key=lambda node: abs(node.lineno - line))
            self._seen.add(_as_text(nearest))
            self._add(_without_declaration(nearest), module, file)
        for cell in getattr(part, "__closure__", None) or ():  # a factory's arguments
            with contextlib.suppress(ValueError):  # not assigned yet
                if isinstance(cell.cell_contents, int | float | str):
                    self.digest.update(ascii(cell.cell_contents).encode())

    def _add(self, node: ast.AST, module: str, file: str) -> None:
        self.digest.update(_as_text(node).encode())
        inside = list(ast.walk(node))
        attributes = {each.attr for each in inside if isinstance(each, ast.Attribute)}
        for statement in inside:
            if isinstance(statement, _Import):
                self._add_imported(statement, _names_bound(statement), attributes, module, file)
        self._add_definitions(_global_names(node), attributes, module, file)

    def _add_definitions(
        self, names: set[str], attributes: set[str], module: str, file: str
    ) -> None:
        """The statements at the top level of that file that define those names."""
        for node in _top_level(self._tree(file)):
            if isinstance(node, _Import):
                self._add_imported(node, names, attributes, module, file)
            elif names & _names_bound(node) and _as_text(node) not in self._seen:
                self._seen.add(_as_text(node))
                self._add(node, module, file)

    def _add_imported(
        self, statement: _Import, names: set[str], attributes: set[str], module: str, file: str
    ) -> None:
        """Of a module, code can reach only what it imports by name or reads as an attribute."""
        for alias in statement.names:
            if alias.name != "*" and _name_of(alias) not in names:
                continue
            sources = {alias.name: attributes}
            if isinstance(statement, ast.ImportFrom):
                parents = module.split(".") + [""] * (Path(file).stem == "__init__")
                base = parents[: -statement.level] if statement.level else []
                origin = ".".join(filter(None, [*base, statement.module]))
                wanted = names if alias.name == "*" else {alias.name}
                sources = {origin: wanted, f"{origin}.{alias.name}": attributes}
            for source, wanted in sources.items():
                if (key := (source, frozenset(wanted))) not in self._imported:
                    self._imported.add(key)
                    if (found := _file_of(source)) and self._is_own(source, found):
                        self._add_definitions(wanted, attributes, source, found)

    def _is_own(self, module: str, file: str) -> bool:
        package = module.partition(".")[0]
        return package != "cladon" and (package == self._package or not is_installed(file))

    def _tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            linecache.checkcache(file)
            self._trees[file] = _parse("".join(linecache.getlines(file)))
        return self._trees[file]


@functools.lru_cache(16)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):  # the file is being edited, or isn't Python's source
        return ast.Module([], [])


def _file_of(module: str) -> str | None:
    """Found without importing anything, so that it doesn't matter what has been imported."""
    top, *inner = module.split(".")
    with contextlib.suppress(ImportError, ValueError):
        if (spec := importlib.util.find_spec(top)) and not inner:
            return spec.origin if spec.has_location else None
        for folder in (spec and spec.submodule_search_locations) or ():
            path = Path(folder, *inner)
            for file in (path / "__init__.py", path.with_suffix(".py")):
                if file.exists():
                    return str(file)
    return None


def _without_declaration(node: _Function | ast.ClassDef) -> ast.AST:
    """What a task declares is compared by itself, and `defaults` changes no score."""
    if isinstance(node, ast.Lambda):
        return node
    declared = {"defaults", "noisy"} if isinstance(node, ast.ClassDef) else set()
    bare = copy.copy(node)
    bare.body = [statement for statement in node.body if not declared & _names_bound(statement)]
    bare.decorator_list = []
    return bare


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    """The definitions outside functions and classes, such as those under an `if`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Assign):
            yield from _one_by_one(child)
        elif isinstance(child, ast.FunctionDef | ast.ClassDef | _Assignment | _Import):
            yield child
        else:
            yield from _top_level(child)


def _one_by_one(assignment: ast.Assign) -> list[ast.Assign]:
    """`a, b = 1, 2` as two assignments, since a task may use only one of them."""
    names = getattr(assignment.targets[0], "elts", [])
    values = getattr(assignment.value, "elts", [])
    if len(assignment.targets) > 1 or not 0 < len(names) == len(values):
        return [assignment]
    return [ast.Assign([name], value) for name, value in zip(names, values, strict=True)]


def _name_of(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _names_bound(node: ast.AST) -> set[str]:
    """The names that a statement defines, or into which it assigns, as in `table[0] = 1`."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return set(map(_name_of, aliases))
        case ast.Assign(targets=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
            return _union(map(_names_bound, parts))
        case ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return _names_bound(target)
        case ast.Attribute(value=part) | ast.Subscript(value=part) | ast.Starred(value=part):
            return _names_bound(part)
        case ast.withitem(optional_vars=ast.expr() as part):
            return _names_bound(part)
    return set()


def _global_names(node: ast.AST) -> set[str]:
    """The names that it uses, less each function's parameters and local variables."""
    if isinstance(node, ast.Name):
        return {node.id}
    names = _union(map(_global_names, ast.iter_child_nodes(node)))
    if isinstance(node, _Function):
        inside = list(ast.walk(node))
        local = {each.arg for each in inside if isinstance(each, ast.arg)}
        local |= {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        local -= {name for each in inside if isinstance(each, ast.Global) for name in each.names}
        return names - local | _global_names(node.args)
    return names


def _union(sets: Iterable[set[str]]) -> set[str]:
    return set().union(*sets)


def _as_text(value: object) -> str:
    """The same under every Python, unlike `ast.dump`. A string on a line of its own is left out."""
    match value:
        case ast.Expr(value=ast.Constant()) | None:
            return ""
        case ast.Constant(value=constant):
            return "" if constant == "" else f"{constant!a},"
        case ast.AST():
            fields = "".join(_as_text(field) for _, field in ast.iter_fields(value))
            return f"{type(value).__name__}({fields})"
        case list():
            return f"[{items}]" if (items := "".join(map(_as_text, value))) else ""
    return f"{value!a},"
