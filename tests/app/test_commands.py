import json
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

import cladon
from cladon.results.exporting import export
from tests.cluster import CLADON, ROOT, alive, command, until

EXPERIMENT = """
name = "[bold]a $\\\\frac$ name[/x]"
objectives = ["modular-diversity"]
[task]
name = "retina"
[algorithm]
population = 200
[stop]
generations = {generations}
"""


def write(folder, generations=5):
    path = folder / "experiment.toml"
    path.write_text(EXPERIMENT.format(generations=generations))
    return path


def start_run(folder, generations):
    """A `cladon run` that has shown a generation, and every process under it."""
    arguments = ["run", write(folder, generations), "--workers", "2", "--json"]
    process = subprocess.Popen(
        [*CLADON, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while "generation" not in (line := process.stderr.readline()):
        assert line
    children = psutil.Process(process.pid).children(recursive=True)
    assert len(children) == 4
    return process, children


def test_ctrl_c_saves_stops_every_child_and_says_how_to_resume(tmp_path, service):
    process, children = start_run(tmp_path, 1500)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    assert (process.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert not any(map(alive, children))
    (state,) = (tmp_path / "cladon-runs").iterdir()
    stopped = cladon.open(state)
    assert 0 < stopped.runs[0].evaluations < 200 * 1501

    resumed = command(*shlex.split(err.splitlines()[-1])[1:], cwd=tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    result = json.loads(resumed.stdout)
    (run,) = result["runs"]
    assert result["study"] == stopped.id
    assert (run["status"], run["generations"], run["evaluations"]) == ("finished", 1500, 300_200)
    assert run["digest"] == service.run(tmp_path / "experiment.toml").digest
    assert [node["id"] for node in run["champion"]["nodes"][:8]] == [f"i{k}" for k in range(8)]
    assert "[bold]a $\\frac$ name[/x]" in resumed.stderr
    assert (state / "champion.png").read_bytes().startswith(b"\x89PNG")


def test_children_save_and_leave_when_the_command_is_killed(tmp_path):
    process, children = start_run(tmp_path, 10**9)
    process.kill()
    process.communicate()
    until(lambda: not any(map(alive, children)))
    assert cladon.open(*(tmp_path / "cladon-runs").iterdir()).runs[0].evaluations


def test_run_from_python_and_refuse_another_experiment_in_its_folder(tmp_path):
    state = tmp_path / "state"
    study = cladon.run(write(tmp_path), state=state, workers=1, seed=4)
    assert (study.status, study.experiment.seed) == ("finished", 4)
    assert study.best.network([1] * 8).shape == (1,)
    with pytest.raises(cladon.InputError, match="seed was 4, and is now 5"):
        cladon.run(write(tmp_path), state=state, workers=1, seed=5)
    assert cladon.open(state).to_json() == study.to_json()


def test_a_failed_run_exits_with_1_and_shows_the_tasks_traceback(tmp_path):
    path = tmp_path / "faulty.toml"
    path.write_text('[task]\nname = "Faulty"\nfault = "raise"\n[algorithm]\npopulation = 5')
    options = ["--state", tmp_path / "state", "--workers", 1, "--task", "tests.tasks:Faulty"]
    result = command("run", path, *options, cwd=ROOT)
    assert result.returncode == 1
    assert "ZeroDivisionError: the task's own error" in result.stdout


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("[algorithm]\npopulaton = 5\n[task]\nname = 'retina'", ["run", "x.toml"], "x.toml: algo"),
        ("task = 'retna'", ["run", "x.toml", "--workers", 1], 'Did you mean "retina"?'),
        ("task = 'T'", ["run", "x.toml", "--task", "nowhere:T"], "No module named 'nowhere'"),
        ("task = 'T'", ["run", "x.toml", "--task", "sub/own.py:T"], "Perhaps --task sub.own."),
        ("task = 'T'", ["run", "x.toml", "--task", "json:T"], "__init__.py has no task called T"),
        ("task = 'retina'", ["run", "x.toml", "--state", "x.toml"], "can't be a state folder"),
        ("", ["run", "y.toml"], "y.toml: can't be read: No such file"),
        ("", ["status", "--connect", "nowhere"], "writes DIR/client.json"),
        ("{}", ["worker", "--connect", "x.toml"], "must be JSON with a valid address"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing_behind(tmp_path, text, arguments, message):
    (tmp_path / "x.toml").write_text(text)
    result = command(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["x.toml"]


def test_submit_status_watch_and_cancel(tmp_path, service):
    connect = ["--connect", service.state / "client.json"]
    waited = command("submit", write(tmp_path), "--wait", "--json", *connect)
    assert (waited.returncode, json.loads(waited.stdout)["runs"][0]["generations"]) == (0, 5)

    id = command("submit", write(tmp_path, 10**9), *connect).stdout.strip()
    status = json.loads(command("status", "--json", *connect).stdout)
    assert (status["studies"][-1]["id"], status["studies"][-1]["status"]) == (id, "running")
    assert "retina" in status["workers"][0]["tasks"]
    assert "cancelled" in command("cancel", id, *connect).stdout
    assert id in command("status", *connect).stdout
    watched = command("watch", id, "--json", *connect)
    assert (watched.returncode, json.loads(watched.stdout)["runs"][0]["status"]) == (1, "cancelled")


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("cladon.cli", {"numpy", "aiohttp", "pydantic"}),
        ("cladon.client.blocking, cladon.terminal.outcome", {"numpy", "numba"}),
        ("cladon.server.service", {"torch", "pybullet", "mujoco", "matplotlib"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(modules, unwanted):
    program = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    assert not unwanted & set(loaded)


def test_the_version_is_the_packages():
    assert command("--version").stdout == f"cladon {cladon.__version__}\n"


def test_a_missing_file_is_called_missing(tmp_path):
    result = command("export", "champion.json", "champion.onnx", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (2, "champion.json doesn't exist.\n")


def test_every_public_name_resolves():
    assert all(callable(getattr(cladon, name)) for name in dir(cladon))


def test_an_example_is_copied_but_never_over_a_users_file(tmp_path):
    assert {"retina", "xor", "papers/retina"} <= set(command("example").stdout.split())
    assert command("example", "retina", cwd=tmp_path).returncode == 0
    assert (tmp_path / "retina.toml").read_text() == (ROOT / "examples/retina.toml").read_text()
    (tmp_path / "retina.toml").write_text("edited")
    assert command("example", "retina", cwd=tmp_path).returncode == 2
    assert "Wrote papers/retina.toml" in command("example", "papers/retina", cwd=tmp_path).stdout
    assert (tmp_path / "retina.toml").read_text() == "edited"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'task = "Dice"\nobjectives = [{ name = "user-modularity", modules = [[5]] }]',
            "names neuron 5, but the task's inputs number 2",
        ),
        ('[task]\nname = "gym"\nenv = "Cartpole-v1"', 'Did you mean "CartPole-v1"?'),
    ],
)
def test_a_mistake_that_only_a_workers_task_shows_exits_with_2(tmp_path, service, text, message):
    (tmp_path / "x.toml").write_text(text)
    result = command("submit", tmp_path / "x.toml", "--wait", "--connect", service.state)
    assert result.returncode == 2
    assert message in result.stdout


def test_a_key_that_strayed_into_a_tasks_options_is_bad_input(tmp_path):
    plain = cladon.task(inputs=1, outputs=1, name="plain")(lambda net: 0)
    with pytest.raises(cladon.InputError, match=r"task\.objectives .* belongs at the top"):
        cladon.run(plain, task={"objectives": []}, state=tmp_path, workers=1)


def test_an_export_that_lacks_a_library_writes_nothing(tmp_path, monkeypatch, service):
    service.run({"task": "Dice"}, stop={"generations": 0}).network.save(tmp_path / "a.json")
    monkeypatch.setitem(sys.modules, "onnx", None)
    files = [tmp_path / "b.json", tmp_path / "b.onnx"]
    with pytest.raises(cladon.InputError, match="needs onnx"):
        list(export(tmp_path / "a.json", files, None, None, None, float64=False))
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
