"""The [task] table. Built-in tasks are described here, so no worker is needed to check them."""

import json
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from cladon.protocol import limits
from cladon.protocol.description import Behavior, Description
from cladon.protocol.errors import show
from cladon.protocol.images import CLASSES, Layer, SubstrateName, architecture
from cladon.protocol.schema import Choice, Document, Name, Positive, problem
from cladon.protocol.substrate import Plane

_NO_CONTROLS = r"^[^\x00-\x1f\x7f-\x9f]*$"  # in a form that every reader of JSON Schema knows

Timeout = Annotated[float, Field(gt=0, le=1e6)]


class Requirement(NamedTuple):
    """What a worker must have to be sent a run's work."""

    offer: str
    device: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        version = f" in version {show(self.version)}" if self.version else ""
        return self.offer + version + (f" on {self.device}" if self.device else "")


class TaskSettings(Choice):
    table: ClassVar[str] = "task"
    choices: ClassVar[dict[str, type[Choice]]] = {}
    prefers_gpu: ClassVar[bool] = False
    # For a task of image networks: MODULE:NAME of a function from a plan and a genome to weights.
    image_weights: ClassVar[str]

    repeats: Annotated[Positive, Field(le=limits.REPEATS)] = 1
    confirmations: Annotated[Positive, Field(ge=8, le=limits.CONFIRMATIONS)] = 64  # if noisy
    timeout: Timeout | None = None  # None: a generous limit that follows the usual evaluation
    device: Literal["cpu", "cuda"] | None = None

    @property
    def offer(self) -> str:
        """What a worker must offer to be sent this task."""
        return self.name

    @property
    def contest(self) -> int:
        """The most evaluations that choosing and confirming a noisy task's champion takes."""
        return self.confirmations // 2 + self.confirmations

    def describe(self) -> Description | None:
        """The task's shape, or None when only a worker knows it."""
        return None

    def outline(self) -> Description | None:
        """As much of the description as a submission can be checked against without a worker."""
        return self.describe()

    def chunk(self, device: str) -> int:
        """How many genomes such a worker evaluates at once, so that fewer take no less time."""
        return 1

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


class Gym(TaskSettings):
    """An environment that is registered with Gymnasium on the worker, which describes it."""

    name: Literal["gym"] = "gym"
    env: Name = "CartPole-v1"
    options: dict[Name, JsonValue] = {}
    max_steps: Positive | None = None
    test_episodes: Annotated[Positive, Field(le=limits.CONFIRMATIONS)] = 100

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        # Text could name a file or a module on the worker.
        for key, value in self.options.items():
            if not isinstance(value, bool | int | float):
                raise problem(
                    f"options.{key}",
                    "must be a number, true or false. For others, register a variant of the env.",
                )
        return self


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
                "encoding": {"name": "layered", "hidden": [8, 4, 2], "spacing": "retina"},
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
            noisy=self.jitter > 0,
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


Sample = Annotated[Positive, Field(le=limits.SAMPLED_IMAGES, multiple_of=CLASSES)]


class Mnist(TaskSettings):
    """Only a worker can describe it in full, since its data is part of its version."""

    prefers_gpu: ClassVar[bool] = True
    image_weights: ClassVar[str] = "cladon.workers.tasks.mnist.task:classifier_weights"

    name: Literal["mnist"] = "mnist"
    substrate: SubstrateName = "cnn"
    mode: Literal["features", "direct"] = "features"
    data: Annotated[str, Field(min_length=1, max_length=4096, pattern=_NO_CONTROLS)] | None = None
    precision: Literal["float32", "bfloat16"] = "float32"
    training_images: Sample = 300
    scoring_images: Sample = 1000
    epochs: Annotated[Positive, Field(le=limits.EPOCHS)] = 250

    @property
    def layers(self) -> list[Layer]:
        """The image, and the layers that a CPPN paints."""
        return list(architecture(self.substrate).layers[: -2 if self.mode == "features" else None])

    @property
    def samples(self) -> list[int]:
        """The sizes of a run's samples. A head learns on the first, and the last is scored."""
        return [self.training_images, self.scoring_images][: 1 + (self.mode == "features")]

    def chunk(self, device: str) -> int:
        return 8 if device == "cpu" else 64

    def outline(self) -> Description:
        first, *rest = (layer.maps for layer in self.layers[1:] if layer.side > 1)
        return Description(
            inputs=first,
            outputs=sum(rest),
            compared="both",
            behavior=Behavior(kind="bits", length=self.samples[-1]),
            layers=self.layers,
            tracked=["test_accuracy", "small_head_accuracy"][: len(self.samples)],
            defaults={
                "encoding": self._encoding(),
                "algorithm": {"name": "neat", "population": 64},
                "stop": {"evaluations": 32_000},
            },
        )

    def _encoding(self) -> Document:
        """Chosen on held-out training images. A direct network does best while nearly linear."""
        cnn, features = self.substrate == "cnn", self.mode == "features"
        return {
            "name": "hyperneat",
            "weight_scale": (1 if cnn else 2) if features else (0.6 if cnn else 1.4),
            "bias_scale": 1 if cnn and features else 0,
            "output_function": "sine",
            "initial_nodes": 8,
            "perturbation": "gaussian",
            "sigma": 0.25,
            "change_weight": 0.1 if features else 0.05,
            "change_bias": 0.05,
            "change_function": 0.01,
            "add_link": 0.5,
            "add_node": 0.2,
        }
