"""Every example, and every code block of the README and the tutorial, as a reader would run it."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.cluster import ROOT
from tests.digits import small_task, write_digits

EXAMPLES = ROOT / "examples"


def shrunk(example, digits):
    """The same settings with next to no budget."""
    experiment = tomllib.loads(example.read_text()) | {"replicates": 1}
    for table in (experiment, *experiment.get("treatments", {}).values()):
        table["algorithm"] = table.get("algorithm", {}) | {"population": 4}
        table["stop"] = {"generations": 1}
    if experiment["task"]["name"] == "mnist":
        experiment["task"] |= small_task(digits)
    return experiment


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {as_toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return write_digits(tmp_path_factory.mktemp("digits"))


@pytest.fixture
def checkout(tmp_path, digits):
    """A folder like the project's, in which the experiments are short."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    for example in (tmp_path / "examples").rglob("*.toml"):
        lines = [f"{key} = {as_toml(value)}" for key, value in shrunk(example, digits).items()]
        example.write_text("\n".join(lines))
    return tmp_path


def run_python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def by_name(path):
    return str(path.relative_to(EXAMPLES))


@pytest.mark.parametrize("example", sorted(EXAMPLES.rglob("*.toml")), ids=by_name)
def test_an_example_experiment_finishes(service, digits, example):
    task = (experiment := shrunk(example, digits))["task"]
    if task["name"] == "hexapod":
        pytest.importorskip(task.get("engine", "pybullet"))
    study = service.client.submit(experiment).wait(timeout=250)
    assert study.status == "finished", [run.error for run in study.runs]
    assert not any(run.failed_evaluations for run in study.runs)


@pytest.mark.parametrize("example", sorted(EXAMPLES.rglob("[!_]*.py")), ids=by_name)
def test_an_example_script_runs(checkout, example):
    assert run_python(example, cwd=checkout)


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_pages_blocks_run_in_order(checkout, page):
    """A block whose first line is a comment with a file's name is that file."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    script = [f"import sys; sys.path.append({str(ROOT)!r})", "from tests.shell import shell"]
    for language, text in blocks:
        if named := re.match(r"# ([\w.-]+\.(py|toml))\n", text):
            (checkout / named[1]).write_text(text)
        elif language == "toml":
            script.append(
                f"import cladon; cladon.run({tomllib.loads(text)!r}, stop={{'generations': 0}})"
            )
        elif language in ("python", "sh"):
            script.append(text if language == "python" else f"shell({text!r})")
        else:
            assert language in ("text", "json"), f"nothing here runs a block of {language!r}"
    (checkout / "page.py").write_text("\n".join(script))
    assert run_python("page.py", cwd=checkout)
