"""The [task] table. Built-in tasks are described here, so no worker is needed to check them."""

import json
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from cladon.protocol import limits
from cladon.protocol.description import Behavior, Description
from cladon.protocol.schema import Choice, Name, Positive
from cladon.protocol.substrate import Plane


class TaskSettings(Choice):
    table: ClassVar[str] = "task"
    choices: ClassVar[dict[str, type[Choice]]] = {}

    repeats: Annotated[Positive, Field(le=limits.REPEATS)] = 1
    timeout: Annotated[float, Field(gt=0, le=1e6)] | None = None
    device: Literal["cpu", "cuda"] | None = None

    @property
    def offer(self) -> str:
        """What a worker must offer to be sent this task."""
        return self.name

    @property
    def wanted(self) -> str:
        """The same in words, with the device."""
        return f"{self.offer} on {self.device}" if self.device else self.offer

    def describe(self) -> Description | None:
        """The task's shape, or None when only a worker knows it."""
        return None

    @classmethod
    def from_json(cls, text: str) -> "TaskSettings":
        return cls.model_validate(cls.choose(json.loads(text)))

    @classmethod
    def unregistered(cls, name: str) -> type["UserTask"]:
        return UserTask


class UserTask(TaskSettings):
    """A task that workers were started with. Further keys are its own options."""

    model_config = ConfigDict(extra="allow")

    name: Name


class Retina(TaskSettings):
    name: Literal["retina"] = "retina"
    variant: Literal["modular", "non-modular"] = "modular"

    def describe(self) -> Description:
        return Description(
            inputs=8,
            outputs=1,
            behavior=Behavior(kind="bits", length=256),
            modules=[[0, 1, 2, 3], [4, 5, 6, 7]],
            defaults={
                "encoding": {"name": "layered", "hidden": [8, 4, 2]},
                "algorithm": {"population": 1000},
                "stop": {"generations": 25_000},
            },
        )


class Hexapod(TaskSettings):
    name: Literal["hexapod"] = "hexapod"
    engine: Literal["pybullet", "mujoco"] = "pybullet"
    jitter: Annotated[float, Field(ge=0, le=0.1)] = 0  # metres either way, in the start height

    @property
    def offer(self) -> str:
        return f"{self.name}:{self.engine}"

    def describe(self) -> Description:
        return Description(
            inputs=6,
            outputs=18,
            compared="outputs",
            modules=[list(range(first, first + 6)) for first in (0, 6, 12)],
            defaults={
                "encoding": {
                    "name": "hyperneat",
                    "dynamics": "ctrnn",
                    "gain": 5,
                    "substrate": [plane.model_dump() for plane in _hexapod_substrate()],
                },
                "algorithm": {"population": 100},
                "stop": {"evaluations": 30_000},
            },
        )


def _hexapod_substrate() -> list[Plane]:
    """The cube from -1 to 1, with y for the layer, z for the leg and x for the kind of joint."""
    six: list[float] = [-1, -0.6, -0.2, 0.2, 0.6, 1]
    joints = {"knees": -1, "lifts": 0, "swings": 1}
    return [
        Plane(name="senses", role="input", grid=[six, [1], [0]]),
        Plane(name="hidden", grid=[[-1, -0.5, 0, 0.5, 1], [0], six], sources=["senses", "hidden"]),
        *(
            Plane(name=name, role="output", grid=[[x], [-1], six], sources=["hidden"])
            for name, x in joints.items()
        ),
    ]
