"""`@cladon.task`: a task in one function."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from cladon.protocol.description import Neurons
from cladon.protocol.errors import InputError
from cladon.protocol.options import check_options, takes_rng
from cladon.protocol.reading import refuse_instance, task_name
from cladon.protocol.schema import Document
from cladon.protocol.tasks import TaskSettings, UserTask
from cladon.protocol.version import source_version
from cladon.workers.task import Task, declared_description

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def task(
    *bare: object,
    inputs: int | None = None,
    outputs: int | None = None,
    noisy: bool | None = None,
    name: str | None = None,
    version: str | None = None,
    modules: list[list[int]] | None = None,
    compared: Neurons = "inputs",
    defaults: Mapping[str, Document] | None = None,
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """Make a task of a function that takes a network and returns a fitness or a `Result`.

    A parameter `rng` gets a seeded numpy generator, and any others are options in [task]. The
    function can still be called as before.

    Args:
        inputs: The length of the last axis of what the network is called on.
        outputs: The same for what it returns.
        noisy: Whether scores depend on chance, by default if the function takes `rng`.
        name: What experiments call it, by default the function's name.
        version: By default a hash of its source and of the definitions that this refers to.
        modules: The decomposition that `user-modularity` aims for by default.
        compared: The neurons that `modules` lists, and on which decompositions are compared.
        defaults: Tables `encoding`, `algorithm` and `stop` that lie under an experiment's own.
    """
    if bare or inputs is None or outputs is None:
        raise InputError("A task needs its network's size: @cladon.task(inputs=2, outputs=1).")

    def declare(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        if isinstance(function, type) or not callable(function):
            raise InputError("@cladon.task goes on a function. For a class, extend cladon.Task.")

        @functools.wraps(function)
        def declared(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
            return function(*arguments, **keywords)

        vars(declared)["task_name"] = name or getattr(function, "__name__", "task")
        vars(declared)["source_version"] = source_version(function)
        vars(declared)["declaration"] = {
            "inputs": inputs,
            "outputs": outputs,
            "noisy": noisy,
            "version": version,
            "modules": modules,
            "compared": compared,
            "defaults": defaults or {},
        }
        declared_description(task_class(declared), takes_rng(function))  # to refuse mistakes now
        return declared

    return declare


class FunctionTask(Task[UserTask]):
    function: Callable[..., Any]

    def setup(self, **options: object) -> None:
        check_options(options, self.function, 1, "task", reserved=TaskSettings.model_fields)
        self.score = functools.partial(self.function, **options)


def task_class(declared: Any) -> type[Task[Any]]:
    """A user's function or class, as a class."""
    name = task_name(declared)
    if name is None:
        refuse_instance(declared)
        raise InputError(f"{declared!r} is neither a @cladon.task nor a cladon.Task.")
    if name in TaskSettings.choices:
        how = "task_name = ..." if isinstance(declared, type) else "name=..."
        raise InputError(f'A built-in task is called "{name}". Rename yours, or give it {how}')
    if isinstance(declared, type):
        try:
            inspect.signature(declared).bind("settings", "seed", "device")
        except TypeError:
            raise InputError(
                f"Cladon makes {name} itself, so it can't have that __init__. Rename it to setup:"
                " its parameters are then options in [task]."
            ) from None
        return declared
    members = {"function": staticmethod(declared.__wrapped__), **declared.declaration}
    return type(name, (FunctionTask,), members | {"source_version": declared.source_version})
