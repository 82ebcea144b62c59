"""An experiment: settings, varied by treatments, each repeated on the same seeds."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue, SerializeAsAny

from cladon.protocol import limits
from cladon.protocol.algorithms import AlgorithmSettings
from cladon.protocol.description import Description
from cladon.protocol.document import CheckedNetwork
from cladon.protocol.encodings import EncodingSettings
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.schema import Count, Document, Model, Name, Positive, problem, validate
from cladon.protocol.tasks import Requirement, TaskSettings

AnyTask = Annotated[SerializeAsAny[TaskSettings], BeforeValidator(TaskSettings.choose)]
AnyEncoding = Annotated[SerializeAsAny[EncodingSettings], BeforeValidator(EncodingSettings.choose)]
AnyAlgorithm = Annotated[
    SerializeAsAny[AlgorithmSettings], BeforeValidator(AlgorithmSettings.choose)
]
AnyObjective = Annotated[
    SerializeAsAny[ObjectiveSettings], BeforeValidator(ObjectiveSettings.choose)
]


def _as_table(value: JsonValue | Model) -> JsonValue:
    if isinstance(value, Model):
        return value.model_dump(mode="json", exclude_unset=True)
    return {"name": value} if isinstance(value, str) else value


def _as_stop(value: JsonValue | Model) -> JsonValue:
    if not isinstance(value, dict | Model):
        raise problem("", f'must be a table, as {{"generations": 100}}, not {show(value)}.')
    return _as_table(value)


# A table as written: keys and values, a bare name, or one of the typed settings.
Written = Annotated[Document, BeforeValidator(_as_table)]

SOLE_TREATMENT = "default"
DEFAULTS: dict[str, Document] = {
    "encoding": {"name": "layered"},
    "algorithm": {"name": "nsga2"},
    "stop": {"generations": 300},
}
BUDGETS = ("generations", "evaluations", "seconds")
_NAMELESS = ("objectives", "start_from", "stop")  # for these, a bare name is no table


class Stop(Model):
    """A run ends at whichever comes first."""

    generations: Count | None = None
    evaluations: Positive | None = None
    seconds: Annotated[float, Field(gt=0)] | None = None
    fitness: float | None = None

    def budget(self, population: int) -> float:
        """How many individuals may be evaluated."""
        generations = math.inf if self.generations is None else self.generations
        return min(self.evaluations or math.inf, (generations + 1) * population)

    @classmethod
    def place(cls) -> str:
        return "in [stop]"


class Settings(Model):
    """One treatment, with every default filled in."""

    task: AnyTask
    objectives: Annotated[list[AnyObjective], Field(max_length=limits.OBJECTIVES)] = []
    encoding: AnyEncoding
    algorithm: AnyAlgorithm
    stop: Stop
    start_from: list[CheckedNetwork] = []

    def check(self, task: Description) -> None:
        population = self.algorithm.population
        if task.layers and self.encoding.name != "hyperneat":
            raise InputError(
                f'encoding.name must be "hyperneat" for {self.task.name}, whose networks have too'
                " many links for a genome to list."
            )
        self.encoding.check(task, population)
        for index, objective in enumerate(self.objectives):
            objective.check(task, f"objectives[{index}]")
            if "behavior" in objective.needed and not task.has_behavior:
                raise InputError(
                    f"objectives[{index}] needs a behaviour vector. The probe of this task would"
                    f" have {task.probe_length:,} bits, and the limit is"
                    f" {limits.BEHAVIOR_LENGTH:,}: have the task return its own behavior."
                )
            if objective in self.objectives[:index]:
                raise InputError(f"objectives[{index}] repeats {objective.name}: keep one.")
        first = population + (self.task.contest if task.noisy else 0)
        if all(getattr(self.stop, budget) is None for budget in BUDGETS):
            raise InputError(f"stop must keep one of {', '.join(BUDGETS)}, so that every run ends.")
        if self.stop.evaluations and self.stop.evaluations < first:
            raise InputError(
                f"stop.evaluations is {self.stop.evaluations}, but the first generation alone takes"
                f" {first}. Raise it, or lower algorithm.population."
            )
        if len(self.start_from) > population:
            raise InputError(
                f"start_from has {len(self.start_from)} networks, and algorithm.population is"
                f" {population}. Raise that, or list fewer."
            )

    def check_bulk(self, task: Description) -> None:
        """For a run yet to begin. A checkpoint holds the population and the offspring."""
        algorithm, probed = self.algorithm, any("behavior" in o.needed for o in self.objectives)
        behavior = task.vector.nbytes if task.behavior or probed else 0
        out = max(algorithm.population, algorithm.offspring * (algorithm.steps_in_flight or 1))
        held = algorithm.population * (1 + task.noisy) + out
        each = self.encoding.genome_bytes(task) + behavior
        if held * each > limits.CHECKPOINT_BYTES:
            raise InputError(
                f"algorithm.population is too large to save: {held:,} individuals at a time, with"
                f" {each:,} bytes of genome and behaviour each, are past the limit of"
                f" {limits.CHECKPOINT_BYTES:,}. Use fewer, or smaller ones."
            )

    def check_known(self, task: Description | None) -> None:
        """Raise InputError for an objective or algorithm that this process doesn't have."""
        self.algorithm.check_known()
        for index, objective in enumerate(self.objectives):
            objective.check_known(task, f"objectives[{index}]")


class Experiment(Model):
    """An experiment as its author wrote it. Each treatment's tables are checked by `settings`."""

    name: Name | None = None
    seed: Count = 1
    replicates: Annotated[Positive, Field(le=limits.RUNS_IN_A_STUDY)] = 1
    task: Written
    objectives: list[Written] = []
    encoding: Written = {}
    algorithm: Written = {}
    stop: Annotated[Document, BeforeValidator(_as_stop)] = {}
    start_from: list[Document] = []
    treatments: dict[Name, Document] = {}
    versions: dict[Name, Annotated[str, Field(max_length=300)]] = {}  # by task

    @classmethod
    def place(cls) -> str:
        return "at the top, before the first [table]"

    @property
    def treatment_names(self) -> list[str]:
        return list(self.treatments) or [SOLE_TREATMENT]

    def check(self) -> None:
        """Raise InputError for any mistake that can be found without a worker."""
        runs = self.replicates * len(self.treatment_names)
        if runs > limits.RUNS_IN_A_STUDY:
            raise InputError(
                f"replicates times treatments makes {runs:,} runs, and the limit is"
                f" {limits.RUNS_IN_A_STUDY:,}. Split the study."
            )
        for treatment in self.treatment_names:
            self.settings(treatment, self.task_of(treatment).outline())

    def check_known(self) -> None:
        """Raise InputError for what this process can't begin: an unknown name, or too much."""
        for treatment in self.treatment_names:
            task = self.task_of(treatment).outline()
            settings = self.settings(treatment, task)
            with self._blaming(treatment):
                settings.check_known(task)
                if task:
                    settings.check_bulk(task)

    def task_of(self, treatment: str) -> TaskSettings:
        with self._blaming(treatment):
            return validate(_TaskOnly, {"task": self._written(treatment)["task"]}).task

    def requirement(self, treatment: str) -> Requirement:
        task = self.task_of(treatment)
        return Requirement(task.offer, task.device, self.versions.get(task.name))

    def settings(self, treatment: str, task: Description | None) -> Settings:
        """The treatment over the base over the task's defaults, checked against the task.

        Without a description, only what doesn't depend on one is checked.
        """
        written = self._written(treatment)
        if task is None and "name" not in _table(written["encoding"]):
            written["encoding"] = {}  # which keys are right depends on the task's encoding
        for name, generic in DEFAULTS.items():
            default = _fill(name, task.defaults.get(name, {}) if task else {}, generic)
            if isinstance(table := written[name], dict):
                written[name] = _fill(name, table, default)
        with self._blaming(treatment):
            settings = validate(Settings, written)
            settings.algorithm.check(settings.objectives, settings.encoding if task else None)
            if task:
                settings.check(task)
        return settings

    def _written(self, treatment: str) -> Document:
        written: Document = self.model_dump(include=set(Settings.model_fields))
        for key, value in self.treatments.get(treatment, {}).items():
            if key not in written:
                raise InputError(
                    f"treatments.{treatment}.{key} can't be set in a treatment."
                    f" {suggest(key, written)}"
                )
            written[key] = _merge(written[key], value if key in _NAMELESS else _as_table(value))
        return written

    @contextmanager
    def _blaming(self, treatment: str) -> Iterator[None]:
        """Point a mistake at the treatment, when it's the treatment that sets that key."""
        try:
            yield
        except InputError as error:
            changes = self.treatments.get(treatment, {})
            lines = []
            for line in str(error).splitlines():
                table, key, *_ = re.split(r"\W", line)
                change = changes.get(table)
                own = key in change if isinstance(change, dict) else table in changes
                lines.append(f"treatments.{treatment}.{line}" if own else line)
            raise InputError("\n".join(lines)) from None


class _TaskOnly(Model):
    task: AnyTask


def _table(value: JsonValue) -> Document:
    return value if isinstance(value, dict) else {}


def _merge(under: JsonValue, over: JsonValue) -> JsonValue:
    """Tables merge key by key. Anything else is replaced."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merge(under.get(key), value) for key, value in over.items()}
    return over


def _fill(name: str, table: Document, defaults: Document) -> Document:
    """The table, with those defaults that still apply to it."""
    if name == "stop" and any(table.get(budget) is not None for budget in BUDGETS):
        defaults = {key: value for key, value in defaults.items() if key not in BUDGETS}
    elif "name" in defaults and table.get("name", defaults["name"]) != defaults["name"]:
        # These belong to the problem rather than to the method: a task that needs memory keeps it.
        kept = ("population", "dynamics") if table["name"] != "layered" else ("population",)
        defaults = {key: value for key, value in defaults.items() if key in kept}
    # In a stop, None lifts the default's limit. Elsewhere it asks for the default.
    given = {key: value for key, value in table.items() if value is not None or name == "stop"}
    return _table(_merge(defaults, given))
