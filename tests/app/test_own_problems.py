"""Users' own tasks and plugins, through real scripts, kernels, coordinators and workers."""

import csv
import json
import os
import runpy
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pandas
import psutil
import pytest

import cladon
from tests.cluster import command, until

SCRIPT = """
import cladon, helper, psutil
print("the script runs", flush=True)

@cladon.task(inputs=2, outputs=1)
def aim(net, rng):
    assert not any("helper" in part or "aim" in part for part in psutil.Process().cmdline()[3:])
    return helper.miss(net([1, 1])[0]) + rng.normal(0, 0.1)

small = {"algorithm": {"population": 10}, "state": "state", "workers": WORKERS}
print(cladon.run(aim, stop={"generations": GENERATIONS}, **small).best.digest)
"""


def run_script(folder, generations, workers=1, target=0.5, more=""):
    folder.mkdir(exist_ok=True)
    text = SCRIPT.replace("GENERATIONS", str(generations)).replace("WORKERS", str(workers))
    text = text.replace("**small", f"**small{more}")
    (folder / "script.py").write_text(text)
    (folder / "helper.py").write_text(f"def miss(x): return -abs(x - {target})")
    (elsewhere := folder / "elsewhere").mkdir(exist_ok=True)
    program = [sys.executable, folder / "script.py"]
    return subprocess.run(program, cwd=elsewhere, capture_output=True, text=True, check=False)


def test_a_script_runs_once_and_resumes_unless_its_task_was_edited(tmp_path):
    whole = run_script(tmp_path / "whole", 6, workers=2)
    assert (whole.returncode, whole.stderr) == (0, "")
    assert whole.stdout.count("the script runs") == 1
    assert run_script(tmp_path, 3).returncode == 0
    edited = run_script(tmp_path, 6, target=0.25)
    assert edited.returncode == 1
    assert 'aim: version was "code ' in edited.stderr
    assert cladon.open(tmp_path / "elsewhere/state").best.generations == 3
    assert run_script(tmp_path, 6).stdout == whole.stdout
    assert run_script(tmp_path, 30, target=-0.5, more=", rescore=True").returncode == 0
    moved = cladon.open(tmp_path / "elsewhere/state").best
    assert (moved.generations, moved.reproducible) == (30, False)
    assert moved.best_fitness == pytest.approx(-abs(moved.network([1, 1])[0] + 0.5), abs=0.05)


CHATTY = """
import multiprocessing, cladon

def square(x):
    return x * x

class Chatty(cladon.Task):
    inputs = outputs = 1

    def setup(self):
        self.file, self.cycle = open("own.log", "a"), self

    def score(self, net):
        print("scored")
        self.file.write("scored\\n")
        with multiprocessing.Pool(1) as pool:
            return -sum(pool.map(square, net([1]).tolist()))

run = cladon.run(Chatty, algorithm={"population": 10}, stop={"generations": 1}, workers=1).best
assert run.best_fitness == -square(run.network([1])[0])
"""


def test_a_scripts_task_can_print_write_a_file_and_use_a_pool_of_its_own(tmp_path):
    (tmp_path / "script.py").write_text(CHATTY)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    program = [sys.executable, "script.py"]
    printed = subprocess.check_output(program, cwd=tmp_path, env=environment, text=True)
    assert printed == (tmp_path / "own.log").read_text()
    assert printed.count("scored") > 20


CONFIGURED = {
    "sim.py": """
import dataclasses, sys, tempfile
import numpy as np
FOLDER = tempfile.mkdtemp(dir=".")
SCALE, TABLE, DATA, DRAWN, ARGUMENT = 1, {"a": 0.0}, None, np.random.random(), float(sys.argv[1])
@dataclasses.dataclass
class Settings:
    shift: float = 0.0
class Limits:
    top = 0
SETTINGS = Settings()
def wanted():
    return SCALE * (TABLE["a"] + DATA.sum() + DRAWN + ARGUMENT + SETTINGS.shift + Limits.top)
""",
    "script.py": """
import functools, logging, cladon, numpy as np, sim
logging.basicConfig(filename="task.log", level=logging.INFO, format="%(message)s")
sim.SCALE, sim.TABLE["a"], sim.DATA, sim.SETTINGS.shift, sim.Limits.top = 2, 3.0, np.ones(5), 7, 11

@functools.cache
def count(n):
    return n and 1 + count(n - 1)

class Aim(cladon.Task):
    inputs = outputs = 1

    @functools.cached_property
    def wanted(self):
        return sim.wanted() + count(3)

    def score(self, net):
        logging.info(sim.FOLDER)
        return net([1])[0] - self.wanted

run = cladon.run(Aim, algorithm={"population": 10}, stop={"generations": 1}, workers=1).best
assert run.best_fitness == run.network([1])[0] - (sim.wanted() + 3), run.best_fitness
(folder,) = set(open("task.log").read().split())
assert folder != sim.FOLDER
""",
}


def test_the_worker_sees_the_task_as_the_script_has_configured_it(tmp_path):
    for name, text in CONFIGURED.items():
        (tmp_path / name).write_text(text)
    subprocess.run([sys.executable, "script.py", "13"], cwd=tmp_path, check=True)


def test_an_edit_to_defaults_that_a_run_uses_is_refused_and_not_ignored(tmp_path):
    def run(population, **changes):
        defaults = {"algorithm": {"population": population}, "stop": {"generations": population}}
        task = cladon.task(inputs=1, outputs=1, name="up", defaults=defaults)(lambda n: n([1])[0])
        return cladon.run(task, state=tmp_path, workers=1, **changes)

    assert run(4).best.generations == 4
    with pytest.raises(cladon.InputError, match=r"algorithm\.population was 4, and is now 6"):
        run(6)
    assert run(4, stop={"generations": 6}).best.generations == 6


def test_a_notebook_evolves_shows_its_results_and_shows_its_own_failing_line(tmp_path):
    (tmp_path / "helper.py").write_text("ANSWERS = [0, 1, 1, 0]")
    cells = [
        "import cladon, helper",
        "@cladon.task(inputs=2, outputs=1)\n"
        "def xor(net):\n"
        "    out = net([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0]\n"
        "    return -((out - helper.ANSWERS) ** 2).mean()",
        "study = cladon.run(xor, name='<i>', objectives=['modular-diversity'], workers=1,"
        " stop={'generations': 100})\nstudy",
        "print(study.best.network([[1, 0], [1, 1]]).round().ravel() == [1, 0])\nstudy.best.network",
        "class Broken(cladon.Task):\n"
        "    inputs = outputs = 1\n"
        "    def score(self, net):\n"
        "        return {}['my own line']",
        "cladon.run(Broken, workers=1)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = nbclient.NotebookClient(
        notebook, timeout=250, allow_errors=True, resources={"metadata": {"path": tmp_path}}
    )
    _, _, study, network, _, failure = (cell.outputs for cell in client.execute().cells)
    html = study[-1]["data"]["text/html"]
    assert "&lt;i&gt;" in html
    assert "data:image/png" in html
    assert network[0]["text"] == "[ True  True]\n"
    assert "image/png" in network[-1]["data"]
    assert failure[-1]["ename"] == "RunError"
    assert "return {}['my own line']" in failure[-1]["evalue"]


TASK = """
import time, cladon
@cladon.task(inputs=2, outputs=1)
def climb(net):
    time.sleep(0.002)
    out = net([1, 1])[0]
    return cladon.Result(out * SCALE, objectives={"low": -out})
"""
PLUGIN = """
import numpy as np, cladon
@cladon.objective("cheap", needs=["cost"])
def cheap(population, rng, price=1):
    return -price * population["cost"]

@cladon.algorithm("truncation")
class Truncation:
    def __init__(self, variation, parents=2):
        self.variation, self.parents = variation, parents
    def breed(self, population, count, rng):
        return self.variation.mutate(population.take(rng.integers(self.parents, size=count)), rng)
    def survivors(self, merged, size, rng):
        return np.argsort(-merged["scores"][:, 0])[:size]
"""


def on_path(folder, **modules):
    folder.mkdir()
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def test_a_worker_with_another_version_is_never_mixed_in_and_the_run_waits(cluster, tmp_path):
    old, new = (on_path(tmp_path / s, mine=TASK.replace("SCALE", s)) for s in ("1", "100"))
    cluster.serve()
    first = cluster.add_worker(tasks=["mine:climb"], env=old)
    study = cluster.client.submit({"task": "climb", "stop": {"generations": 1000}})
    until(lambda: study.refresh().runs[0].generations)
    first.terminate()
    first.wait()
    cluster.add_worker(tasks=["mine"], env=new)
    until(lambda: any(worker["set_aside"] for worker in cluster.client.workers()))
    assert "version was" in json.dumps(cluster.client.workers())
    until(lambda: "version was" in (study.refresh().runs[0].waiting_for or ""))
    (why,) = (why for worker in cluster.client.workers() for why in worker["set_aside"].values())
    assert study.runs[0].waiting_for == f"climb and doesn't fail ({why})"
    reached = study.runs[0].generations
    cluster.add_worker(tasks=["mine:climb"], env=old)
    until(lambda: study.refresh().runs[0].generations > reached + 1)
    assert study.cancel().best.best_fitness <= 1


def test_a_submitted_function_waits_for_a_worker_with_its_own_code(cluster, tmp_path):
    old = on_path(tmp_path / "code", mine=TASK.replace("SCALE", "1"))
    cluster.serve()
    worker = cluster.add_worker(tasks=["mine"], env=old)
    cluster.wait_for_workers(1)
    (tmp_path / "code/mine.py").write_text(TASK.replace("SCALE", "100"))
    edited = runpy.run_path(str(tmp_path / "code/mine.py"), run_name="mine")["climb"]
    study = cluster.client.submit(edited, algorithm={"population": 10}, stop={"generations": 1})
    (advertised,) = cluster.client.workers()[0]["versions"].values()
    (reason,) = study.waiting
    assert f'offers climb in version "{study.experiment.versions["climb"]}"' in reason
    assert f'The connected ones have "{advertised}"' in reason
    psutil.Process(worker.pid).children()[0].kill()  # its successor imports the edited file
    assert study.wait(timeout=100).best.best_fitness > 1


def test_a_plugin_is_the_coordinators_alone_and_its_results_export(cluster, tmp_path, monkeypatch):
    env = on_path(tmp_path / "code", mine=TASK.replace("SCALE", "1"), extras=PLUGIN)
    monkeypatch.setenv("PYTHONPATH", env["PYTHONPATH"])
    cluster.serve("--plugin", "extras")
    cluster.add_worker(tasks=["mine:climb"])
    experiment = {
        "task": "climb",
        "objectives": [{"name": "cheap", "price": 3}, "low"],
        "algorithm": {"population": 10},
        "stop": {"generations": 3},
        "treatments": {"=1+1": {}, "cut": {"algorithm": {"name": "truncation", "parents": 3}}},
    }
    study = cluster.client.submit(experiment).wait()
    assert study.status == "finished"
    for run in study.runs:
        assert (run.front_scores["cheap"] == -3 * run.front["cost"]).all()
        assert [net([1, 1])[0] for net in run.front_networks] == list(-run.front_scores["low"])
    assert (np.diff(study.runs[1].population["fitness"]) <= 0).all()
    assert pandas.DataFrame(study.history).groupby("treatment").size().tolist() == [4, 4]
    assert len(study.best.graph.edges) == len(study.best.champion["links"])

    with pytest.raises(cladon.InputError, match='Did you mean "truncation"'):
        cluster.client.submit(experiment, algorithm="truncaton")
    with pytest.raises(cladon.InputError, match=r'objectives\[0\].prize .* "price"'):
        cluster.client.submit(experiment, objectives=[{"name": "cheap", "prize": 1}])
    assert (
        'Did you mean "low"'
        in cluster.client.submit(experiment, objectives=["lo"]).wait().runs[0].error
    )

    connect = cluster.state / "client.json"
    result = command("export", connect, "n.json", "h.csv", "--study", study.id, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert cladon.load(tmp_path / "n.json")([1, 1]) == study.best.best_fitness
    rows = list(csv.DictReader((tmp_path / "h.csv").read_text().splitlines()))
    assert (len(rows), rows[1]["treatment"], rows[1]["mean_q"]) == (8, "'=1+1", "")
    assert command("export", cluster.state, connect).returncode == 2


def test_a_module_that_runs_on_import_is_refused_and_not_run_for_ever(tmp_path):
    (tmp_path / "eager.py").write_text(TASK + "cladon.run(climb)")
    (tmp_path / "x.toml").write_text("task = 'climb'")
    result = command("run", "x.toml", "--task", "eager:climb", "--workers", 1, cwd=tmp_path)
    assert result.returncode == 2
    assert "eager starts a run when it is imported" in result.stderr
