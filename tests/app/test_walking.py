"""The hexapod through the whole service, from an experiment to its animation."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import cladon
from cladon.protocol.reading import read_experiment
from cladon.workers.tasks.hexapod.task import HexapodTask
from tests.cluster import ROOT, command

pytest.importorskip("mujoco")
pytest.importorskip("pybullet")

SMALL = {
    "task": {"name": "hexapod", "engine": "mujoco"},
    "algorithm": {"population": 10},
    "stop": {"generations": 2},
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A folder in which a shortened examples/hexapod.toml has run, and what that printed."""
    folder = tmp_path_factory.mktemp("example")
    shortened = {"algorithm": SMALL["algorithm"], "stop": SMALL["stop"]}
    experiment = read_experiment(ROOT / "examples/hexapod.toml", **shortened)
    (folder / "hexapod.json").write_text(experiment.model_dump_json())
    return folder, command("run", "hexapod.json", "--json", "--workers", 1, cwd=folder)


def test_the_example_runs_and_its_result_names_the_engine(example):
    _, done = example
    (run,) = json.loads(done.stdout)["runs"]
    assert (run["status"], run["task"]) == ("finished", "hexapod:pybullet")
    assert run["metrics"]["distance"] == pytest.approx(12.5 * run["best_fitness"])
    assert run["champion"]["dynamics"] == "ctrnn"
    assert "cladon replay cladon-runs/hexapod-" in done.stderr


def test_replay_writes_the_latest_runs_animation_and_footfalls(example):
    folder, _ = example
    assert command("replay", cwd=folder).returncode == 0
    with Image.open(folder / "replay.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (200, 20)
        first = np.array(gif.convert("L"))
        gif.seek(100)
        assert (np.array(gif.convert("L")) != first)[60:300].mean() > 0.02
    assert Image.open(folder / "replay-footfalls.png").size == (960, 480)


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg")
def test_replay_writes_a_video_from_a_running_coordinator(service, tmp_path):
    service.run(SMALL)
    done = command("replay", service.state / "client.json", "--output=-a:b.mp4", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    duration = ["ffprobe", "-v", "error", "-show_entries", "format=duration", "-of", "csv=p=0"]
    assert float(subprocess.check_output([*duration, tmp_path / "-a:b.mp4"])) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "walk.avi"], "must end in .gif, .mp4 or .webm"),
        (["--output", "hexapod.json/walk.gif"], "can't be written"),
        (["--treatment", "defualt"], 'Did you mean "default"?'),
        (["--replicate", "1"], "must be from 0 to 0"),
    ],
)
def test_replay_refuses_what_it_cant_do(example, options, message):
    done = command("replay", *options, cwd=example[0])
    assert done.returncode == 2
    assert message in done.stderr


def test_replay_says_when_there_is_nothing_to_replay(service, tmp_path):
    assert "There is no run in ./cladon-runs" in command("replay", cwd=tmp_path).stderr
    service.run({"task": "retina", "algorithm": {"population": 10}, "stop": {"generations": 0}})
    assert "only a hexapod can be replayed" in command("replay", service.state).stderr


@pytest.mark.parametrize("algorithm", [{"name": "nsga2"}, {"name": "steady-state", "lag": 2}])
def test_every_objective_works_in_both_selection_modes(service, algorithm):
    objectives = ["user-modularity", "q-modularity", "modular-diversity"]
    objectives += ["behavioral-diversity", "connection-cost"]
    table = algorithm | SMALL["algorithm"]
    first, again = (service.run(SMALL, objectives=objectives, algorithm=table) for _ in range(2))
    assert (first.status, first.evaluations, first.failed_evaluations) == ("finished", 30, 0)
    assert (np.ptp(first.population["scores"], axis=0) > 0).tolist() == [True] * 6
    assert first.digest == again.digest


@pytest.mark.parametrize(
    "encoding", [{"name": "hyperneat"}, {"name": "neat", "dynamics": "ctrnn"}, {"name": "layered"}]
)
def test_a_stored_champion_walks_as_far_as_it_scored(service, encoding):
    run = service.run(SMALL, encoding=encoding)
    walked = HexapodTask(run.settings.task, 0, "cpu").walk(run.network._program)
    assert walked / 12.5 == run.best_fitness


def test_an_inconsistent_substrate_is_refused_at_submission(service):
    planes = [
        {"name": "in", "role": "input", "grid": [[-1, 0, 1]]},
        {"name": "out", "role": "output", "grid": [list(range(18))], "sources": ["in"]},
    ]
    with pytest.raises(cladon.InputError, match=r"has 3 neurons .* the task has 6 inputs"):
        service.client.submit(SMALL, encoding={"substrate": planes})


def test_a_missing_engine_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pybullet'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = command("run", ROOT / "examples/hexapod.toml", "--workers", 1, cwd=tmp_path)
    assert done.returncode == 2
    assert 'needs pybullet. From the project folder, run: pip install ".[hexapod]"' in done.stderr
