"""The built-in tasks."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    location: str  # MODULE:NAME, imported only when a run needs it
    requires: str | None = None  # a module that an extra installs
    extra: str | None = None


_HEXAPOD = "cladon.workers.tasks.hexapod.task:HexapodTask"

# By what a worker offers, which is `TaskSettings.offer`.
BUILT_IN = {
    "retina": BuiltIn("cladon.workers.tasks.retina:RetinaTask"),
    "gym": BuiltIn("cladon.workers.tasks.gym:GymTask", requires="gymnasium", extra="gym"),
    "hexapod:pybullet": BuiltIn(_HEXAPOD, requires="pybullet", extra="hexapod"),
    "hexapod:mujoco": BuiltIn(_HEXAPOD, requires="mujoco", extra="mujoco"),
    "mnist": BuiltIn("cladon.workers.tasks.mnist.task:MnistTask", requires="torch", extra="mnist"),
}
