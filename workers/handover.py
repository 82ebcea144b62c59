"""How the embedded launcher gives its own worker the tasks of a script or notebook.

Cladon unpickles nothing but this parcel. It goes down a pipe to the launcher's child,
which keeps it in a private temporary folder for its processes: never over the network.
"""

import functools
import inspect
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from cladon.protocol.errors import InputError
from cladon.protocol.reading import refuse_instance, task_name
from cladon.protocol.version import environment_version
from cladon.workers.script_state import ProcessSettings, module_values, restore_values


@dataclass(frozen=True)
class Parcel:
    tasks: list[Any]
    environments: list[Any]  # Gymnasium's specs, as a script may have registered its own


def wrap(tasks: Sequence[object], environments: Iterable[str]) -> bytes:
    """What `__main__` defines travels by value, so the script is never run again."""
    import cloudpickle

    for task in tasks:
        refuse_instance(task)

    in_main, of_script = vars(sys.modules["__main__"]), dict[str, object]()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> object:
            if isinstance(value, CodeType):  # with its file's name, which cloudpickle drops
                return marshal.loads, (marshal.dumps(value),)
            if isinstance(value, functools.cached_property):  # which holds a lock in Python 3.11
                return type(value), (value.func,), {"attrname": value.attrname}
            is_cache = isinstance(value, functools._lru_cache_wrapper)
            if is_cache and sys.modules.get(value.__module__) in scripts:  # else it goes by name
                return _cached, (value.__wrapped__, value.cache_parameters())
            name = value.__name__ if isinstance(value, FunctionType | type) else None
            if name and in_main.get(name) is value:
                of_script[name] = value
            return super().reducer_override(value)

    contents = io.BytesIO()
    registry = sys.modules["gymnasium"].registry if "gymnasium" in sys.modules else {}
    specs = [registry[id] for id in environments if id in registry]
    for spec in specs:
        environment_version(spec)  # now, since the script may be edited while the run goes on
    parcel = Parcel(list(tasks), specs)
    # Importing a module that is still running would start this run again.
    running = [
        f.frame.f_globals.get("__name__") for f in inspect.stack(0) if f.function == "<module>"
    ]
    scripts = {sys.modules[name] for name in running if name in sys.modules}
    try:
        for script in scripts:
            cloudpickle.register_pickle_by_value(script)
        pickler = Pickler(contents)
        pickler.dump(parcel)
        pickler.dump(of_script.copy())
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError) as error:
        names = ", ".join(map(str, map(task_name, tasks))) or "The environment"
        raise InputError(
            f"{names} can't be handed to the workers: {error}. Create that object inside the"
            " function, or in setup() of a cladon.Task."
        ) from None
    finally:
        for script in scripts:
            cloudpickle.unregister_pickle_by_value(script)
    # A notebook's cells are in no file, and a traceback should show their lines.
    cells = {name: e for name, e in linecache.cache.copy().items() if len(e) == 4 and e[1] is None}
    state = ProcessSettings(), module_values(but=scripts)
    return pickle.dumps((sys.path, cells, state, contents.getvalue()))


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def unwrap(path: Path) -> list[Any]:
    if not (wrapped := path.read_bytes()):
        return []
    search_path, cells, (settings, values), contents = pickle.loads(wrapped)
    sys.path[:] = dict.fromkeys([*search_path, *sys.path])
    linecache.cache.update(cells)
    settings.restore()
    unpickler = pickle.Unpickler(io.BytesIO(contents))
    parcel: Parcel = unpickler.load()
    # `multiprocessing` pickles the script's own functions by name, and looks for them there.
    vars(sys.modules["__main__"]).update(unpickler.load())
    restore_values(values)
    settings.restore_logging()
    for spec in parcel.environments:
        sys.modules["gymnasium"].registry[spec.id] = spec
    return parcel.tasks
