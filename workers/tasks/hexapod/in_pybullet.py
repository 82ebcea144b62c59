"""The robot in PyBullet."""

import math
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from cladon.protocol.table import Array
from cladon.workers.tasks.hexapod import robot


def _import_quietly() -> Any:
    """PyBullet prints its build time from C, past sys.stderr."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import pybullet
    finally:
        os.dup2(saved, 2)
        os.close(saved)
    return pybullet


bullet = _import_quietly()

# A link has one joint, so each leg has three: a massless one that swings, the thigh and the shin.
_SWINGS, _THIGHS, _SHINS = (list(range(kind, 3 * robot.LEGS, 3)) for kind in range(3))
_JOINTS = _SHINS + _THIGHS + _SWINGS
_TORSO = -1
_PARTS = dict(zip([_TORSO, *_THIGHS, *_SHINS], robot.PARTS, strict=True))
_UPRIGHT = (0, 0, 0, 1)
# Two things collide when the group of each is in the other's mask.
_GROUND_GROUP, _BODY_GROUP, _SHIN_GROUP = 1, 2, 4


class PybulletEngine:
    def __init__(self) -> None:
        self._client = client = bullet.connect(bullet.DIRECT)
        weakref.finalize(self, bullet.disconnect, client).atexit = False
        self._state = np.zeros(10)
        self.pose, self.velocity = self._state[:7], self._state[7:]
        self.targets = np.zeros(len(_JOINTS))
        self._forces = [robot.TORQUE] * len(_JOINTS)
        self._gains = [robot.MOTOR_GAIN] * len(_JOINTS)

    def reset(self, height: float) -> None:
        # Only a world built anew repeats exactly: a restored one keeps its contact caches.
        client = self._client
        bullet.resetSimulation(physicsClientId=client)
        bullet.setGravity(0, 0, -robot.GRAVITY, physicsClientId=client)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=robot.STEP_SECONDS,
            numSolverIterations=robot.SOLVER_ITERATIONS,
            deterministicOverlappingPairs=1,
            physicsClientId=client,
        )
        self._ground, self._robot = _add_ground(client), _add_robot(client, height)
        self._state[:] = (0, 0, height, 1, 0, 0, 0, 0, 0, 0)

    def step(self) -> None:
        client, body = self._client, self._robot
        bullet.setJointMotorControlArray(
            body,
            _JOINTS,
            bullet.POSITION_CONTROL,
            self.targets.tolist(),
            forces=self._forces,
            positionGains=self._gains,
            physicsClientId=client,
        )
        bullet.stepSimulation(client)
        position, (x, y, z, w) = bullet.getBasePositionAndOrientation(body, client)
        self._state[:] = (*position, w, x, y, z, *bullet.getBaseVelocity(body, client)[0])

    def warning(self) -> None:
        """PyBullet gives none."""

    def angles(self) -> Array:
        return np.array([s[0] for s in bullet.getJointStates(self._robot, _JOINTS, self._client)])

    def frames(self) -> tuple[Array, Array]:
        torso = bullet.getBasePositionAndOrientation(self._robot, self._client)
        legs = bullet.getLinkStates(
            self._robot, _THIGHS + _SHINS, computeForwardKinematics=1, physicsClientId=self._client
        )
        rotations = [bullet.getMatrixFromQuaternion(state[1]) for state in (torso, *legs)]
        return np.array([state[0] for state in (torso, *legs)]), np.reshape(rotations, (-1, 3, 3))

    def footfalls(self) -> Array:
        contacts = bullet.getContactPoints(self._robot, self._ground, physicsClientId=self._client)
        return np.isin(_SHINS, [contact[3] for contact in contacts if contact[9] > 0])


def _add_ground(client: int) -> int:
    plane = bullet.createCollisionShape(bullet.GEOM_PLANE, physicsClientId=client)
    ground: int = bullet.createMultiBody(0, plane, useMaximalCoordinates=1, physicsClientId=client)
    _set_surface(client, ground, -1, _GROUND_GROUP, _BODY_GROUP | _SHIN_GROUP)
    return ground


def _add_robot(client: int, height: float) -> int:
    torso, thigh, shin = (_shape(client, p) for p in (robot.TORSO, robot.THIGH, robot.SHIN))
    legs, origin = robot.LEGS, (0, 0, 0)
    turns = [bullet.getQuaternionFromEuler((0, 0, bearing)) for bearing in robot.BEARINGS]
    body: int = bullet.createMultiBody(
        robot.TORSO.mass,
        torso,
        basePosition=(0, 0, height),
        linkMasses=[0, robot.THIGH.mass, robot.SHIN.mass] * legs,
        linkCollisionShapeIndices=[-1, thigh, shin] * legs,
        linkVisualShapeIndices=[-1] * 3 * legs,
        linkPositions=[p for hip in robot.HIPS for p in (hip, origin, robot.KNEE_POSITION)],
        linkOrientations=[q for turn in turns for q in (turn, _UPRIGHT, _UPRIGHT)],
        linkInertialFramePositions=[origin, robot.THIGH.centre, robot.SHIN.centre] * legs,
        linkInertialFrameOrientations=[_UPRIGHT] * 3 * legs,
        linkParentIndices=[p for first in _SWINGS for p in (0, first + 1, first + 2)],
        linkJointTypes=[bullet.JOINT_REVOLUTE] * 3 * legs,
        linkJointAxis=[robot.SWING.axis, robot.LIFT.axis, robot.KNEE.axis] * legs,
        flags=bullet.URDF_USE_SELF_COLLISION,
        physicsClientId=client,
    )
    for link, part in _PARTS.items():
        bullet.changeDynamics(body, link, localInertiaDiagonal=part.inertia, physicsClientId=client)
        if part is robot.SHIN:
            group, mask = _SHIN_GROUP, _GROUND_GROUP | _SHIN_GROUP
        else:
            group, mask = _BODY_GROUP, _GROUND_GROUP
        _set_surface(client, body, link, group, mask)
    for link, (_, low, high) in zip(_JOINTS, robot.JOINTS, strict=True):
        bullet.changeDynamics(
            body, link, jointLowerLimit=low, jointUpperLimit=high, physicsClientId=client
        )
    bullet.changeDynamics(
        body,
        _TORSO,
        linearDamping=robot.LINEAR_DAMPING,
        angularDamping=robot.ANGULAR_DAMPING,
        physicsClientId=client,
    )
    return body


def _shape(client: int, part: robot.Capsule) -> int:
    shape: int = bullet.createCollisionShape(
        bullet.GEOM_CAPSULE,
        radius=part.radius,
        height=part.length,
        collisionFramePosition=part.centre,
        collisionFrameOrientation=bullet.getQuaternionFromEuler(
            (0, math.pi / 2 if part.axis == 0 else 0, 0)
        ),
        physicsClientId=client,
    )
    return shape


def _set_surface(client: int, body: int, link: int, group: int, mask: int) -> None:
    # Bullet multiplies the coefficients of two surfaces that touch.
    friction = math.sqrt(robot.FRICTION)
    bullet.changeDynamics(body, link, lateralFriction=friction, physicsClientId=client)
    bullet.setCollisionFilterGroupMask(body, link, group, mask, physicsClientId=client)
