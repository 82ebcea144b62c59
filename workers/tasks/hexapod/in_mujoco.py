"""The robot in MuJoCo."""

from functools import partial
from itertools import combinations

import mujoco
import numpy as np

from cladon.protocol.table import Array
from cladon.workers.tasks.hexapod import robot

# A stiffer or less damped servo lets evolution blow the simulation up.
SERVO_DAMPING = 20.0
SERVO_STIFFNESS = SERVO_DAMPING * robot.MOTOR_GAIN / robot.STEP_SECONDS
ARMATURE = 0.05

# Starting again by itself would hide a blow-up. The other stages only cost time here.
_DISABLED = ("AUTORESET", "ISLAND", "SENSOR", "SPRING", "EQUALITY", "FRICTIONLOSS", "CLAMPCTRL")

_THIGHS, _SHINS = ([f"{part}{leg}" for leg in range(robot.LEGS)] for part in ("thigh", "shin"))
_PARTS = ("torso", *_THIGHS, *_SHINS)


class MujocoEngine:
    def __init__(self) -> None:
        # Warnings are read from the data. By default they also go to a file in the working folder.
        mujoco.set_mju_user_warning(lambda message: None)
        self._model = model = _build()
        self._data = data = mujoco.MjData(model)
        self.pose, self.velocity, self.targets = data.qpos, data.qvel, data.ctrl
        self.step = partial(mujoco.mj_step, model, data)
        self._angles = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self._bodies = [model.body(name).id for name in _PARTS]
        self._shins = [model.geom(name).id for name in _SHINS]

    def reset(self, height: float) -> None:
        mujoco.mj_resetData(self._model, self._data)
        self.pose[2] = height

    def warning(self) -> str | None:
        for kind in np.flatnonzero(self._data.warning.number):
            return str(mujoco.mju_warningText(kind, self._data.warning.lastinfo[kind]))
        return None

    def angles(self) -> Array:
        return np.array(self.pose[self._angles])

    def frames(self) -> tuple[Array, Array]:
        mujoco.mj_kinematics(self._model, self._data)
        return self._data.xipos[self._bodies], self._data.xmat[self._bodies].reshape(-1, 3, 3)

    def footfalls(self) -> Array:
        pairs = self._data.contact.geom
        return np.isin(self._shins, pairs[pairs[:, 0] == 0, 1])


def _build() -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.gravity = robot.STEP_SECONDS, (0, 0, -robot.GRAVITY)
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations = robot.SOLVER_ITERATIONS
    option.disableflags = sum(getattr(mujoco.mjtDisableBit, f"mjDSBL_{n}").value for n in _DISABLED)
    # Listing the pairs that can touch is quicker than having them searched for.
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    spec.default.pair.friction[:2] = robot.FRICTION
    spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    torso = spec.worldbody.add_body(name="torso", pos=(0, 0, robot.START_HEIGHT))
    torso.add_freejoint()
    _add_capsule(torso, robot.TORSO)
    for leg, (hip, bearing) in enumerate(zip(robot.HIPS, robot.BEARINGS, strict=True)):
        thigh = torso.add_body(name=_THIGHS[leg], pos=hip, euler=(0, 0, bearing))
        shin = thigh.add_body(name=_SHINS[leg], pos=robot.KNEE_POSITION)
        _add_capsule(thigh, robot.THIGH)
        _add_capsule(shin, robot.SHIN)
        for body, kind in ((thigh, 2), (thigh, 1), (shin, 0)):
            output = kind * robot.LEGS + leg
            axis, low, high = robot.JOINTS[output]
            body.add_joint(name=str(output), axis=axis, range=(low, high), armature=ARMATURE)
    for output in range(len(robot.JOINTS)):
        spec.add_actuator(
            target=str(output),
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            forcerange=(-robot.TORQUE, robot.TORQUE),
        ).set_to_position(kp=SERVO_STIFFNESS, kv=SERVO_DAMPING)
    for first, second in (*(("ground", part) for part in _PARTS), *combinations(_SHINS, 2)):
        spec.add_pair(geomname1=first, geomname2=second)
    model = spec.compile()
    # MuJoCo damps joints, not bodies, so the torso's free joint takes the sum over all parts.
    model.dof_damping[:3] = robot.LINEAR_DAMPING * sum(part.mass for part in robot.PARTS)
    model.dof_damping[3:6] = robot.ANGULAR_DAMPING * sum(np.mean(p.inertia) for p in robot.PARTS)
    return model


def _add_capsule(body: mujoco.MjsBody, part: robot.Capsule) -> None:
    half = np.eye(3)[part.axis] * part.length / 2
    body.add_geom(
        name=body.name,
        type=mujoco.mjtGeom.mjGEOM_CAPSULE,
        size=(part.radius, 0, 0),
        fromto=(*(part.centre - half), *(part.centre + half)),
        mass=part.mass,
    )
