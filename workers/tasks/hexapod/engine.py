"""What the task asks of a physics engine."""

from collections.abc import Callable
from typing import Protocol

from cladon.protocol.table import Array


class Engine(Protocol):
    """Holds one robot. After `reset`, nothing that it simulated before has any effect."""

    # The same three arrays for the engine's whole life.
    pose: Array  # starts with the torso's position and quaternion (w, x, y, z)
    velocity: Array  # starts with the torso's linear velocity
    targets: Array  # (18,) angles that the next step drives the joints towards

    @property
    def step(self) -> Callable[[], None]: ...

    def reset(self, height: float) -> None: ...

    def warning(self) -> str | None:
        """What the engine itself has complained of since the reset."""

    def angles(self) -> Array:
        """(18,), in the order of the targets."""

    def frames(self) -> tuple[Array, Array]:
        """The centre (parts, 3) and rotation (parts, 3, 3) of each of the robot's parts."""

    def footfalls(self) -> Array:
        """bool (legs,): which shins the ground pushed on in the last step."""
