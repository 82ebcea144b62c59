"""Scoring a controller by the distance that it walks, and recording a champion's gait."""

from collections.abc import Callable

import numpy as np

from cladon.networks.batch import Networks
from cladon.networks.stepping import Program, programs
from cladon.protocol.table import Array
from cladon.protocol.tasks import Hexapod
from cladon.workers.task import Findings, Scores, Task
from cladon.workers.tasks.hexapod import robot
from cladon.workers.tasks.hexapod.controller import control
from cladon.workers.tasks.hexapod.engine import Engine

FULL_DISTANCE = 12.5
NUDGE = 0.001


class BlowUpError(ArithmeticError):
    """The simulation stopped being physics."""


class HexapodTask(Task[Hexapod]):
    def __init__(self, settings: Hexapod, seed: int, device: str) -> None:
        super().__init__(settings, seed, device)
        self.engine: Engine
        if settings.engine == "mujoco":
            from cladon.workers.tasks.hexapod.in_mujoco import MujocoEngine

            self.engine = MujocoEngine()
        else:
            from cladon.workers.tasks.hexapod.in_pybullet import PybulletEngine

            self.engine = PybulletEngine()

    def evaluate(self, networks: Networks, seeds: Array) -> Scores:
        fitness, first_error = np.full(len(networks), np.nan), None
        jitter = self.settings.jitter
        for index, program in enumerate(programs(networks)):
            lift = np.random.default_rng(seeds[index]).uniform(-jitter, jitter) if jitter else 0
            try:
                fitness[index] = self.walk(program, lift) / FULL_DISTANCE
            except BlowUpError as error:
                first_error = first_error or str(error)
        return Scores(fitness, error=first_error)

    def finalize(self, champion: Networks, seed: int) -> Findings:
        program, engine = next(programs(champion)), self.engine
        seen: list[tuple[Array, ...]] = []
        distance = self.walk(
            program,
            watch=lambda: seen.append((engine.footfalls(), engine.angles(), *engine.frames())),
        )
        footfalls, angles, centres, rotations = map(np.array, zip(*seen, strict=True))
        halves = np.array([np.eye(3)[part.axis] * part.length / 2 for part in robot.PARTS])
        halves = np.einsum("spij,pj->spi", rotations, halves)
        overshoot = np.maximum(robot.LOW - angles, angles - robot.HIGH).max(initial=0)
        return Findings(
            metrics={
                "distance": distance,
                "nudged_distance": min(self._nudged(program, lift) for lift in (-NUDGE, NUDGE)),
                "peak_height": float(centres[:, 0, 2].max()),
                "joint_overshoot": float(overshoot),
            },
            arrays={
                "seconds": np.arange(1, robot.STEPS + 1) * robot.STEP_SECONDS,
                "footfalls": footfalls,
                "joint_angles": angles.astype(np.float32),
                "capsules": np.stack([centres - halves, centres + halves], 2, dtype=np.float32),
                "radii": np.array([part.radius for part in robot.PARTS]),
            },
        )

    def walk(
        self, program: Program, lift: float = 0, watch: Callable[[], None] | None = None
    ) -> float:
        """One episode, with `watch` called after each step. Returns the torso's final x."""
        engine = self.engine
        engine.reset(robot.START_HEIGHT + lift)
        memory, senses, step = np.zeros((2, len(program.neurons))), np.empty(6), engine.step
        arguments = (*program, memory, senses, engine.pose, engine.velocity, engine.targets)
        sound = control(*arguments)
        for _ in range(robot.STEPS):
            step()
            if not (sound := control(*arguments)):
                break
            if watch:
                watch()
        if (warning := engine.warning()) or not sound:
            raise BlowUpError(
                f"The simulation blew up in {self.settings.engine}: the torso was"
                f" {engine.pose[2]:.3g} m high, at {np.hypot.reduce(engine.velocity[:3]):.3g} m/s."
                f" {warning or ''}".rstrip()
            )
        return float(engine.pose[0])

    def _nudged(self, program: Program, lift: float) -> float:
        try:
            return self.walk(program, lift)
        except BlowUpError:
            return 0.0
