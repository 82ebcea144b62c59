"""Options that a table passes to a user's function, checked against its parameters."""

import inspect
from collections.abc import Callable, Collection, Mapping

from cladon.protocol.errors import OptionError, closest, suggest
from cladon.protocol.experiment import Experiment


def check_options(
    options: Mapping[str, object],
    function: Callable[..., object],
    given: int,
    path: str,
    reserved: Collection[str] = (),
) -> None:
    """Raise OptionError unless the function takes them, after its first `given` arguments."""
    parameters = list(inspect.signature(function).parameters.values())[given:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    named.pop("rng", None)
    who = getattr(function, "__name__", "The function")
    if taken := named.keys() & reserved:
        raise OptionError(f"{path}.{min(taken)} is Cladon's own. Rename that parameter of {who}.")
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters)
    for key in options:
        if key not in named and not takes_any:
            fix = suggest(key, named) if named else f"{who} takes no options."
            if key in Experiment.model_fields and not closest(key, named):
                fix = f"It belongs {Experiment.place()}."
            raise OptionError(f"{path}.{key} is not a setting. {fix}")
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in options:
            raise OptionError(f"{path}.{name} is missing: {who} has no default for it.")


def takes_rng(function: Callable[..., object] | None) -> bool:
    return function is not None and "rng" in inspect.signature(function).parameters
