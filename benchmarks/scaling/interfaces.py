"""Experiments through each way in."""

import json
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from benchmarks.rig import finish, service
from benchmarks.scaling.populations import FOUR, RETINA, TASKS
from benchmarks.scaling.tasks import Rows
from benchmarks.scaling.timing import heading, row, seconds, sized

CLADON = "-m", "cladon"
SIZES = {"20 for 10 generations": (20, 10), "20,000 for 50": (20_000, 50)}


def python(*arguments, cwd=None):
    subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, check=True)


def over_http(state, path, body=None):
    connection = json.loads((state / "client.json").read_text())
    headers = {"Authorization": f"Bearer {connection['token']}"}
    request = urllib.request.Request(f"{connection['url']}/api/{path}", body, headers)
    with urllib.request.urlopen(request) as response:
        return response.read()


def submit_over_http(state, file):
    study = json.loads(over_http(state, "studies", file.read_bytes()))["id"]
    last = over_http(state, f"studies/{study}/events").split(b"data: ")[-1]
    assert json.loads(last)["status"] == "finished"


def submitting(client, state):
    """The ways to hand an experiment's file to a coordinator that has started, and to wait."""
    return {
        "HTTP": lambda file: submit_over_http(state, file),
        "`client.submit(...).wait()`": lambda file: finish(client, file),
        "`cladon submit --wait`": lambda file: python(
            *CLADON, "submit", file, "--wait", "--connect", state
        ),
    }


def sizes():
    heading("Seconds for the retina with four objectives", SIZES)
    with tempfile.TemporaryDirectory() as folder, service() as (client, launcher):
        state, files = launcher.state, [Path(folder, f"{n}.json") for n in range(len(SIZES))]
        for file, size in zip(files, SIZES.values(), strict=True):
            file.write_text(json.dumps(sized({"objectives": FOUR}, *size)))
        script = "import cladon, sys; cladon.run(sys.argv[1])"
        ways = submitting(client, state) | {
            "A script with `cladon.run`": lambda file: python("-c", script, file, cwd=folder),
            "`cladon run`, with its report": lambda file: python(*CLADON, "run", file, cwd=folder),
        }
        finish(client, files[0])  # compiles
        for name, way in ways.items():
            row(name, [seconds(way, file) for file in files])
        row("`cladon status`", [seconds(python, *CLADON, "status", "--connect", state), None])
        row("`cladon --help`", [seconds(python, *CLADON, "--help"), None])


def cases():
    """Every task, encoding, algorithm and objective."""
    experiments = {name: sized(case, 1000, 100) for name, case in RETINA.items()}
    experiments |= {name: sized({"task": task}, 20, 2) for name, (task, _) in TASKS.items()}
    with tempfile.TemporaryDirectory() as folder, service(tasks=[Rows]) as (client, launcher):
        ways, file = submitting(client, launcher.state), Path(folder, "experiment.json")
        heading("Seconds", ways)
        for name, experiment in experiments.items():
            finish(client, sized(experiment, 20, 1))  # compiles
            file.write_text(json.dumps(experiment))
            row(name, [seconds(way, file) for way in ways.values()])
