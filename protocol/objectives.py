"""The `objectives` list: what is maximised beside the task's fitness."""

from typing import Annotated, ClassVar, Literal, TypeAlias

from pydantic import ConfigDict, Field

from cladon.protocol.description import Description, Neurons
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.schema import Choice, Count, Name, Probability

Measure: TypeAlias = Literal["modules", "behavior", "cost"]


class ObjectiveSettings(Choice):
    table: ClassVar[str] = "objectives"
    choices: ClassVar[dict[str, type[Choice]]] = {}
    needs: ClassVar[tuple[Measure, ...]] = ()  # what workers must return for this objective

    probability: Probability = 1

    @property
    def needed(self) -> tuple[Measure, ...]:
        return self.needs

    def check(self, task: Description, path: str) -> None:
        """Raise InputError, naming `path`, if this objective can't measure that task."""

    def check_known(self, task: Description | None, path: str) -> None:
        """Raise InputError unless this process could compute it. A client needn't be able to."""

    @classmethod
    def unregistered(cls, name: str) -> type["OtherObjective"]:
        return OtherObjective

    @classmethod
    def place(cls) -> str:
        return 'in an entry of objectives, as { name = "user-modularity", ... }'


class OtherObjective(ObjectiveSettings):
    """One that the task names, or a plugin's, whose options are the further keys.

    A plan carries `measures` to workers, which don't have the plugin.
    """

    model_config = ConfigDict(extra="allow")

    name: Name
    measures: list[Measure] = []

    @property
    def needed(self) -> tuple[Measure, ...]:
        return tuple(self.measures)

    def check_known(self, task: Description | None, path: str) -> None:
        if task and self.name not in task.objectives:
            raise InputError(
                f"{path}.name can't be {show(self.name)}."
                f" {suggest(self.name, [*task.objectives, *self.choices])}"
                " For a plugin's objective, add --plugin MODULE."
            )
        if task and self.model_extra:
            key = next(iter(self.model_extra))
            raise InputError(f"{path}.{key} is not a setting. {suggest(key, ['probability'])}")


class UserModularity(ObjectiveSettings):
    needs: ClassVar[tuple[Measure, ...]] = ("modules",)

    name: Literal["user-modularity"] = "user-modularity"
    neurons: Neurons | None = None
    modules: (
        Annotated[list[Annotated[list[Count], Field(min_length=1)]], Field(min_length=1)] | None
    ) = None

    def check(self, task: Description, path: str) -> None:
        neurons = self.neurons or task.compared
        if self.modules is None:
            if task.modules is None or neurons != task.compared:
                raise InputError(
                    f"{path}.modules is missing, and the task recommends none for neurons ="
                    f' "{neurons}". List them, as modules = [[0, 1], [2, 3]].'
                )
            return
        if fault := task.fault_in(self.modules, neurons):
            raise InputError(f"{path}.modules {fault}")


class QModularity(ObjectiveSettings):
    needs: ClassVar[tuple[Measure, ...]] = ("modules",)

    name: Literal["q-modularity"] = "q-modularity"


class ModularDiversity(ObjectiveSettings):
    needs: ClassVar[tuple[Measure, ...]] = ("modules",)

    name: Literal["modular-diversity"] = "modular-diversity"
    neurons: Neurons | None = None


class BehavioralDiversity(ObjectiveSettings):
    needs: ClassVar[tuple[Measure, ...]] = ("behavior",)

    name: Literal["behavioral-diversity"] = "behavioral-diversity"


class ConnectionCost(ObjectiveSettings):
    needs: ClassVar[tuple[Measure, ...]] = ("cost",)

    name: Literal["connection-cost"] = "connection-cost"
