"""`@cladon.objective` and `@cladon.algorithm`, for a module that a coordinator is started with."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from numpy.random import Generator
from pydantic import create_model

from cladon.protocol import limits
from cladon.protocol.algorithms import OtherAlgorithm
from cladon.protocol.description import Description
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.objectives import Measure, OtherObjective
from cladon.protocol.options import check_options
from cladon.protocol.plan import Plan
from cladon.protocol.schema import Choice
from cladon.protocol.table import Array, Table, concatenate
from cladon.server.evolution.algorithms import ALGORITHMS
from cladon.server.evolution.objectives import OBJECTIVES, score
from cladon.server.evolution.variation import Variation

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def objective(name: str, *, needs: Sequence[Measure] = ()) -> Callable[[Decorated], Decorated]:
    """Add a function `(population, rng, **options)` that gives each row a value to maximise.

    The population is a table of the valid individuals, with genomes, `fitness`, and the columns of
    what it `needs`: "modules" (with `q`), "behavior" or "cost".
    """
    for need in needs:
        if need not in get_args(Measure):
            raise InputError(f"needs can't hold {show(need)}. {suggest(need, get_args(Measure))}")

    def register(function: Decorated) -> Decorated:
        class Settings(OtherObjective):
            def check_known(self, task: Description | None, path: str) -> None:
                check_options(self.model_extra or {}, function, 2, path)

        def measure(settings: Settings, plan: Plan, population: Table, rng: Generator) -> Array:
            with _blaming(f"The objective {name}"):
                values = np.asarray(function(population, rng, **settings.model_extra or {}), float)
            if values.shape != (len(population),) or not (abs(values) <= limits.SCORE).all():
                raise InputError(
                    f"The objective {name} must return a finite number for each of its"
                    f" {len(population)} individuals, not {show(values.tolist())}."
                )
            return values

        _add_name(name, Settings, OtherObjective, measures=(list[Measure], list(needs)))
        OBJECTIVES[name] = measure
        return function

    return register


def algorithm(name: str) -> Callable[[Decorated], Decorated]:
    """Add a class `(variation, **options)` that chooses parents and survivors.

    `breed(population, count, rng)` returns that many genomes, and `survivors(merged, size, rng)`
    the rows to keep of the offspring and the population together. Both tables have `scores`.
    """

    def register(cls: Decorated) -> Decorated:
        class Settings(OtherAlgorithm):
            def check_known(self) -> None:
                check_options(self.model_extra or {}, cls, 1, "algorithm")

        _add_name(name, Settings, OtherAlgorithm)
        ALGORITHMS[name] = lambda plan, variation: _Plugged(cls, plan, variation)
        return cls

    return register


class _Plugged:
    """Keeps a plugin to the contract of `Algorithm`."""

    def __init__(self, cls: Callable[..., Any], plan: Plan, variation: Variation) -> None:
        self._plan, self._columns = plan, variation.columns
        self._who = f"The algorithm {plan.settings.algorithm.name}"
        with _blaming(self._who):
            self._own = cls(variation, **plan.settings.algorithm.model_extra or {})

    def breed(self, population: Table, count: int, rng: Generator) -> Table:
        with _blaming(self._who):
            genomes: Table = self._own.breed(population, count, rng).only(self._columns)
            genomes.check()
        if len(genomes) != count:
            raise InputError(f"{self._who} must breed {count} genomes, not {len(genomes)}.")
        return genomes

    def select(self, population: Table | None, offspring: Table, rng: Generator) -> Table:
        merged = offspring if population is None else concatenate([offspring, population])
        merged = merged.with_columns({"scores": score(self._plan, merged, rng)})
        size = min(len(merged), self._plan.settings.algorithm.population)
        with _blaming(self._who):
            rows = np.arange(len(merged))[self._own.survivors(merged, size, rng)]
        if rows.shape != (size,) or len(np.unique(rows)) != size:
            raise InputError(f"{self._who} must keep {size} distinct rows, not {show(rows)}.")
        return merged.take(rows)


def _add_name(name: str, base: type[Choice], family: type[Choice], **fields: Any) -> None:
    """A settings class with a default name joins the schema."""
    if not isinstance(name, str):
        raise InputError('A plugin needs a name, as @cladon.objective("few-links").')
    if not issubclass(base.choices.get(name, family), family):
        raise InputError(f"{show(name)} is the name of one of Cladon's own. Rename the plugin's.")
    fields["name"] = Literal[name], name
    create_model(name, __base__=base, **fields)


@contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        shown = "".join(traceback.format_exception(error)).rstrip()
        raise InputError(f"{who} failed:\n{shown}") from None
