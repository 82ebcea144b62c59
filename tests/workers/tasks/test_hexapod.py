import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import psutil
import pytest

from cladon.networks.stepping import programs
from cladon.protocol.errors import InputError
from cladon.protocol.reading import read_experiment
from cladon.protocol.tasks import Hexapod
from cladon.server.evolution.variation import variation
from cladon.workers.tasks.hexapod import robot
from cladon.workers.tasks.hexapod.task import HexapodTask
from tests.oracles.hexapod import Ctrnn, hexapod_plan, leg_points, random_networks

WALKER = 6  # of the first eight random networks, the one that gets farthest in both engines


@pytest.fixture(params=["pybullet", "mujoco"])
def task(request):
    pytest.importorskip(request.param)
    return HexapodTask(Hexapod(engine=request.param), 0, "cpu")


@pytest.fixture(scope="module")
def networks():
    return random_networks(40)


def fitness(task, networks):
    return task.evaluate(networks, np.zeros(len(networks), np.int64)).fitness


def interfere(task, at_step, action):
    """Act on the engine once, just after that many steps from now."""
    step, left = task.engine.step, iter(range(at_step - 1, -1, -1))

    def step_and_act():
        step()
        if next(left, None) == 0:
            action(task.engine)

    task.engine.step = step_and_act


def throw(engine, speed=40.0):
    if hasattr(engine, "_client"):
        import pybullet

        pybullet.resetBaseVelocity(engine._robot, (speed, 0, 0), physicsClientId=engine._client)
    else:
        engine.velocity[0] = speed


def test_the_default_substrate_and_cppn_have_the_papers_shape(networks):
    plan = hexapod_plan("pybullet")
    assert (variation(plan).inputs, variation(plan).outputs) == (7, 18)
    assert plan.behavior.length == 540
    assert networks.positions[:, 1].tolist() == [1] * 6 + [0] * 30 + [-1] * 18


def test_the_robot_stands_still_at_zero_output(task, networks):
    one = networks.one(0)
    found = task.finalize(replace(one, weight=one.weight * 0, bias=one.bias * 0), 0)
    settled = found.arrays["capsules"][100:]
    assert abs(found.metrics["distance"]) < 0.005
    assert np.ptp(settled, axis=0).max() < 0.005
    assert settled[-1, 0, :, 2].mean() == pytest.approx(0.82, abs=0.01)
    assert found.arrays["footfalls"][100:].all()
    assert not found.arrays["footfalls"][:15].any()


def test_the_controller_matches_a_plain_ctrnn_at_every_step(task, networks):
    one, engine = networks.one(WALKER), task.engine
    plain, errors = Ctrnn(one), []
    plain([0, 0, 0, 1, 0, 0])

    def compare():
        heading = engine.frames()[1][0][:, 0]
        errors.append(abs(plain([*engine.velocity[:3], *heading]) - engine.targets).max())

    task.walk(next(programs(one)), watch=compare)
    assert len(errors) == 400
    assert max(errors[:40]) < 1e-6  # later, a chaotic network magnifies the rounding


def test_each_engine_builds_the_described_robot_and_keeps_its_joints_in_range(task, networks):
    engine, one = task.engine, networks.one(WALKER)
    found = task.finalize(one, 0)
    task.walk(next(programs(one)))
    (centre, *_), (rotation, *_) = engine.frames()
    ends = (found.arrays["capsules"][-1] - centre) @ rotation
    for leg, angles in enumerate(found.arrays["joint_angles"][-1].reshape(3, 6).T):
        hip, knee, foot = leg_points(leg, *angles)
        np.testing.assert_allclose(ends[[1 + leg, 7 + leg]], [[hip, knee], [foot, knee]], atol=1e-5)
    assert found.metrics["joint_overshoot"] < 0.1
    assert found.metrics["distance"] == pytest.approx(12.5 * fitness(task, one)[0], rel=1e-15)
    assert found.metrics["distance"] > 1
    assert 0.8 < found.metrics["nudged_distance"] / found.metrics["distance"] != 1


def test_only_shins_can_meet_within_the_joints_ranges():
    ranges = (np.linspace(j.low, j.high, 4) for j in (robot.KNEE, robot.LIFT, robot.SWING))
    poses, along = list(product(*ranges)), np.linspace(0, 1, 12)[:, None, None]

    def cloud(leg, part):
        points = np.array([leg_points(leg, *pose) for pose in poses])
        return (points[:, part] * along + points[:, part + 1] * (1 - along)).reshape(-1, 3)

    def gap(first, second):
        return np.linalg.norm(first[:, None] - second, axis=2).min()

    assert gap(cloud(0, 1), cloud(1, 1)) < 2 * robot.SHIN.radius
    assert gap(cloud(0, 1), np.array([[0, 0, -0.05]])) > robot.TORSO.radius + robot.SHIN.radius
    for other, part in product((1, 2, 3), (0, 1)):
        assert gap(cloud(0, 0), cloud(other, part)) > 2 * robot.THIGH.radius


def test_an_episode_is_the_same_after_a_violent_one_and_in_a_fresh_process(task, networks):
    a, b = networks.one(WALKER), networks.one(4)
    first = fitness(task, a)[0]
    interfere(task, 200, throw)
    assert np.isnan(fitness(task, b)[0])
    script = (
        "from tests.workers.tasks.test_hexapod import *;"
        f"task = HexapodTask(Hexapod(engine={task.settings.engine!r}), 0, 'cpu');"
        "print(fitness(task, random_networks(40).one(WALKER))[0].hex())"
    )
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert first == fitness(task, a)[0] == float.fromhex(fresh.stdout)
    assert fresh.stderr == ""


def test_only_with_jitter_does_the_seed_move_the_start(task, networks):
    shaken = HexapodTask(Hexapod(engine=task.settings.engine, jitter=0.001), 0, "cpu")
    for each, distinct in ((task, 1), (shaken, 2)):
        found = {each.evaluate(networks.one(WALKER), np.array([s])).fitness[0] for s in (1, 2, 1)}
        assert len(found) == distinct
        assert each.describe().noisy == (distinct > 1)


def test_a_silent_blow_up_in_the_last_steps_fails_only_that_individual(task):
    three = random_networks(3)
    expected = fitness(task, three)
    interfere(task, 2 * 400 - 1, throw)
    scores = task.evaluate(three, np.zeros(3, np.int64))
    np.testing.assert_array_equal(scores.fitness, [expected[0], np.nan, expected[2]])
    assert scores.error.startswith(f"The simulation blew up in {task.settings.engine}")


def test_a_warning_from_mujoco_fails_the_individual_and_writes_no_log(
    networks, tmp_path, monkeypatch
):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)
    task = HexapodTask(Hexapod(engine="mujoco"), 0, "cpu")
    step = task.engine.step
    interfere(task, 100, lambda engine: (engine.targets.fill(np.nan), step()))
    scores = task.evaluate(networks.one(WALKER), np.zeros(1, np.int64))
    assert np.isnan(scores.fitness[0])
    assert "CTRL" in scores.error
    assert not list(tmp_path.iterdir())


def test_memory_levels_off_over_2000_episodes(task, networks, monkeypatch):
    monkeypatch.setattr(robot, "STEPS", 3)
    monkeypatch.setattr(robot, "START_HEIGHT", 0.82)  # so that short episodes still have contacts
    sizes = []
    for _ in range(50):
        fitness(task, networks)
        sizes.append(psutil.Process().memory_info().rss)
    assert sizes[-1] - sizes[10] < 3e6


def test_an_unknown_engine_is_refused():
    with pytest.raises(InputError, match=r'task\.engine must be "pybullet" or "mujoco"'):
        read_experiment({"task": {"name": "hexapod", "engine": "ode"}})
