"""The interface between a worker and a problem."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from cladon.networks.batch import Networks
from cladon.protocol.description import Description, Neurons
from cladon.protocol.errors import InputError
from cladon.protocol.experiment import DEFAULTS
from cladon.protocol.options import check_options, takes_rng
from cladon.protocol.schema import Document, validate
from cladon.protocol.table import Array
from cladon.protocol.tasks import TaskSettings
from cladon.protocol.version import source_version

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Options = TypeVar("Options", bound=TaskSettings)

# For a task about which nothing is known. docs/tasks.md says how they were chosen.
OWN_ENCODING: Document = {
    "name": "neat",
    "functions": ["tanh", "gaussian", "relu", "sine"],
    "initial_nodes": 2,
    "change_weight": 0.2,
    "change_bias": 0.2,
    "add_link": 0.5,
}
OWN_POPULATION = 100


@dataclass(frozen=True, slots=True)
class Result:
    """What a task may return for one network, when it has more to say than a fitness."""

    fitness: float
    _: KW_ONLY
    objectives: Mapping[str, float] = field(default_factory=dict)  # each is maximised, if chosen
    behavior: ArrayLike | None = None  # bools, or numbers
    metrics: Mapping[str, float] = field(default_factory=dict)  # reported for the champion


@dataclass(frozen=True, slots=True)
class Scores:
    """The results of a whole batch."""

    fitness: Array  # (networks,); NaN where an evaluation failed
    behavior: Array | None = None  # (networks, length) of bools or floats, as described
    error: str | None = None  # why the first failure failed
    objectives: Mapping[str, Array] = field(default_factory=dict)  # each (networks,)


@dataclass(frozen=True, slots=True)
class Findings:
    """What is stored about a champion, beside its network."""

    metrics: dict[str, float] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)


class Task(Generic[Options]):
    """A problem, set up once in each worker process for each run.

    Set `inputs` and `outputs`, or define `describe`. Then define `score(net)` or `score(net, rng)`
    for one network, or `evaluate` for a batch.

    A network's scores depend only on that network, its seed and the arguments given here: never
    on the batch that it came in, nor on what was evaluated before. Every run audits that.
    """

    task_name: ClassVar[str]  # the class's name, unless it sets another
    inputs: int
    outputs: int
    noisy: bool | None = None  # None: if `score` takes `rng`
    version: str | None = None  # None: a hash of its source
    modules: list[list[int]] | None = None
    compared: Neurons = "inputs"
    defaults: ClassVar[Mapping[str, Document]] = {}

    score: Callable[..., float | Result]
    expected: Description | None = None  # the run's, with what a trial found out
    uses_global_generators = False  # once it has been seen to
    source_version: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.task_name = vars(cls).get("task_name", cls.__name__)
        cls.source_version = vars(cls).get("source_version") or source_version(cls)

    def __init__(self, settings: Options, seed: int, device: str) -> None:
        """`seed` is the replicate's, and the same in every treatment."""
        self.settings, self.seed, self.device = settings, seed, device
        if type(self).setup is not Task.setup or self.needs_trial:
            options = settings.model_extra or {}
            check_options(options, self.setup, 0, "task", reserved=TaskSettings.model_fields)
            self.setup(**options)

    def setup(self) -> None:
        """Load what evaluations share. Its parameters are the task's options in [task]."""

    @property
    def needs_trial(self) -> bool:
        """Whether only an evaluation can show its behaviour vector and objectives."""
        return type(self).describe is Task.describe and self.settings.describe() is None

    def describe(self) -> Description:
        if description := self.settings.describe():
            return description
        if not (hasattr(self, "inputs") and hasattr(self, "outputs")):
            raise InputError(f"{self.task_name} must set inputs and outputs, or define describe().")
        return declared_description(self, takes_rng(getattr(self, "score", None)))

    def evaluate(self, networks: Networks, seeds: Array) -> Scores:
        """Score a batch. `seeds` has one for each network, for any chance in its trial."""
        from cladon.workers.scoring import score_each  # numba, which defining a task doesn't need

        return score_each(self, networks, seeds)

    def finalize(self, champion: Networks, seed: int) -> Findings:
        """Take a closer look at a run's champion, which comes as a batch of one."""
        from cladon.workers.scoring import champion_metrics

        return Findings(champion_metrics(self, champion, seed) if hasattr(self, "score") else {})


def declared_description(task: Task[Any] | type[Task[Any]], takes_rng: bool) -> Description:
    defaults = dict(task.defaults)
    for table, keys in defaults.items():
        if table not in DEFAULTS or not isinstance(keys, dict):
            raise InputError(
                f"{task.task_name}.defaults may have the tables {', '.join(DEFAULTS)}."
            )
    defaults["algorithm"] = {"population": OWN_POPULATION} | defaults.get("algorithm", {})
    encoding = defaults.get("encoding", {})
    if encoding.get("name", OWN_ENCODING["name"]) == OWN_ENCODING["name"]:
        defaults["encoding"] = OWN_ENCODING | encoding
    declared = {name: getattr(task, name) for name in ("inputs", "outputs", "modules", "compared")}
    declared = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in declared.items()}
    declared |= {"noisy": takes_rng if task.noisy is None else task.noisy, "defaults": defaults}
    if task.version is not None:
        declared["version"] = str(task.version)
    return validate(Description, declared, within=task.task_name)
