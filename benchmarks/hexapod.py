"""The hexapod's speed: time outside PyBullet, MuJoCo against a plain loop, and two workers."""

import os
import tempfile
import time
from collections.abc import Callable

import numpy as np

import cladon
from benchmarks.rig import record
from cladon.networks.development import development
from cladon.protocol.table import Table
from cladon.workers.evaluation import Evaluator
from cladon.workers.tasks.hexapod import in_pybullet, robot
from cladon.workers.tasks.hexapod.task import HexapodTask
from tests.oracles.hexapod import Ctrnn, hexapod_plan

EVALUATIONS = {"mujoco": 8000, "pybullet": 600}


def whole_run(engine: str, workers: int, evaluations: int) -> tuple[float, float, Table]:
    """Evaluations per CPU second of every process from its start, and per second once under way."""
    experiment = {
        "task": {"name": "hexapod", "engine": engine},
        "objectives": ["modular-diversity"],
        "stop": {"evaluations": evaluations},
    }
    with tempfile.TemporaryDirectory() as state:
        before = sum(os.times()[:4])
        run = cladon.run(experiment, state=state, workers=workers, progress=False).runs[0]
        cpu = sum(os.times()[:4]) - before
        done, seconds = (run.history[name][[0, -1]] for name in ("evaluations", "seconds"))
        return evaluations / cpu, np.ptp(done) / (np.ptp(seconds) or np.nan), run.population


def plain_loop(genomes: Table) -> float:
    """Evaluations per CPU second, not counting the development of the networks."""
    bullet, engine = in_pybullet.bullet, in_pybullet.PybulletEngine()
    networks = development(hexapod_plan("pybullet"))(genomes)
    client = {"physicsClientId": engine._client}
    motors = {"forces": engine._forces, "positionGains": engine._gains, **client}
    started = time.process_time()
    for index in range(len(networks)):
        network = Ctrnn(networks.one(index))
        engine.reset(robot.START_HEIGHT)
        body = engine._robot
        for _ in range(robot.STEPS):
            _, orientation = bullet.getBasePositionAndOrientation(body, **client)
            velocity, _ = bullet.getBaseVelocity(body, **client)
            targets = network(velocity + bullet.getMatrixFromQuaternion(orientation)[::3])
            bullet.setJointMotorControlArray(
                body, in_pybullet._JOINTS, bullet.POSITION_CONTROL, targets, **motors
            )
            bullet.stepSimulation(**client)
    return len(networks) / (time.process_time() - started)


class TimedBullet:
    """PyBullet, adding up the time inside its calls. The timing itself counts as outside."""

    def __init__(self, bullet: object) -> None:
        self.seconds = 0.0
        for name, value in vars(bullet).items():
            setattr(self, name, self._timed(value) if callable(value) else value)

    def _timed(self, function: Callable[..., object]) -> Callable[..., object]:
        def timed(*args: object, **kwargs: object) -> object:
            started = time.perf_counter()
            result = function(*args, **kwargs)
            self.seconds += time.perf_counter() - started
            return result

        return timed


def share_outside_pybullet(genomes: Table) -> float:
    """Of a worker's evaluation: developing, controlling, decomposing and probing."""
    plan = hexapod_plan("pybullet", objectives=["modular-diversity", "behavioral-diversity"])
    evaluator = Evaluator(plan, HexapodTask(plan.settings.task, 0, "cpu"))
    evaluator.evaluate(genomes.slice(0, 1))
    real = in_pybullet.bullet
    in_pybullet.bullet = timed = TimedBullet(real)
    started = time.perf_counter()
    for start in range(0, len(genomes), 10):
        evaluator.evaluate(genomes.slice(start, start + 10))
    total = time.perf_counter() - started
    in_pybullet.bullet = real
    return 1 - timed.seconds / total


def main() -> None:
    whole_run("mujoco", 1, 200)  # compiles
    per_cpu_second, one, genomes = whole_run("mujoco", 1, EVALUATIONS["mujoco"])
    plain = plain_loop(genomes)
    print(f"PyBullet: {share_outside_pybullet(genomes):.1%} of an evaluation is outside the engine")
    print(
        f"MuJoCo: a whole run does {per_cpu_second:.0f} evaluations a CPU second,"
        f" {per_cpu_second / plain:.1f} times a plain PyBullet loop's {plain:.1f}"
    )
    record("Hexapod in MuJoCo, evaluations/CPU s", per_cpu_second, "a plain PyBullet loop", plain)
    for engine, evaluations in EVALUATIONS.items():
        if engine != "mujoco":
            _, one, _ = whole_run(engine, 1, evaluations)
        _, two, _ = whole_run(engine, 2, evaluations)
        print(f"{engine}: two workers do {two:.0f} a second, {two / one:.2f} times one's {one:.0f}")
        record(f"Hexapod in {engine}, two workers, evaluations/s", two, "one worker", one)


if __name__ == "__main__":
    main()
