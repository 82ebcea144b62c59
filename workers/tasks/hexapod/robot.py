"""The one description of the robot and its world, from which each engine builds its own.

Units are metres, kilograms, seconds and radians. The robot walks along x, and z is up.
"""

import math
from typing import NamedTuple

import numpy as np

LEGS = 6
STEPS = 400
STEP_SECONDS = 0.01
GRAVITY = 10.0
FRICTION = 0.25
LINEAR_DAMPING = 0.05
ANGULAR_DAMPING = 0.85
SOLVER_ITERATIONS = 10
START_HEIGHT = 1.0
TORQUE = 50.0
MOTOR_GAIN = 0.1  # the share of the gap to its target that a motor closes in a step

Vector = tuple[float, float, float]


class Capsule(NamedTuple):
    """A solid part along its frame's `axis`: 0 for x, or 2 for z. `length` leaves out the caps."""

    radius: float
    length: float
    axis: int
    centre: Vector
    mass: float = 1.0

    @property
    def inertia(self) -> list[float]:
        """The principal moments about its centre."""
        r, h = self.radius, self.length
        tube = self.mass * h / (h + 4 * r / 3)
        caps = self.mass - tube
        along = (tube / 2 + caps * 0.4) * r**2
        across = tube * (r**2 / 4 + h**2 / 12) + caps * (0.4 * r**2 + h**2 / 4 + 3 * h * r / 8)
        return [along if axis == self.axis else across for axis in range(3)]


class Joint(NamedTuple):
    axis: Vector
    low: float
    high: float


# A leg's frame starts at its hip, with x pointing away from the torso. A shin's starts at the knee.
TORSO = Capsule(radius=0.25, length=0.10, axis=2, centre=(0, 0, 0))
THIGH = Capsule(radius=0.10, length=0.45, axis=0, centre=(0.225, 0, 0))
SHIN = Capsule(radius=0.08, length=0.75, axis=2, centre=(0, 0, -0.375))
PARTS = (TORSO, *[THIGH] * LEGS, *[SHIN] * LEGS)

BEARINGS = [2 * math.pi * leg / LEGS for leg in range(LEGS)]
HIPS = [(TORSO.radius * math.cos(b), TORSO.radius * math.sin(b), 0.0) for b in BEARINGS]
KNEE_POSITION = (THIGH.length, 0.0, 0.0)

# Within these ranges only shins can meet, so the engines test no other two parts for contact.
# A positive angle tucks the foot in, lowers the thigh, or swings the leg anticlockwise.
KNEE = Joint((0, 1, 0), -math.pi / 8, 0.2)
LIFT = Joint((0, 1, 0), -math.pi / 4, math.pi / 4)
SWING = Joint((0, 0, 1), -math.pi / 8, math.pi / 8)

# In the order of the network's outputs.
JOINTS = (*[KNEE] * LEGS, *[LIFT] * LEGS, *[SWING] * LEGS)
LOW = np.array([joint.low for joint in JOINTS])
HIGH = np.array([joint.high for joint in JOINTS])
