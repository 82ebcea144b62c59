"""One small and one large experiment, through each way in."""

import json
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from benchmarks.rig import service
from benchmarks.scaling.populations import FOUR
from benchmarks.scaling.timing import finish, heading, row, seconds, sized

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


def main():
    heading("Seconds for the retina with four objectives", SIZES)
    with tempfile.TemporaryDirectory() as folder, service() as (client, launcher):
        state, files = launcher.state, [Path(folder, f"{n}.json") for n in range(len(SIZES))]
        for file, size in zip(files, SIZES.values(), strict=True):
            file.write_text(json.dumps(sized({"objectives": FOUR}, *size)))
        script, cladon = "import cladon, sys; cladon.run(sys.argv[1])", ("-m", "cladon")
        ways = {
            "HTTP": lambda file: submit_over_http(state, file),
            "`client.submit(...).wait()`": lambda file: finish(client, file),
            "`cladon submit --wait`": lambda file: python(
                *cladon, "submit", file, "--wait", "--connect", state
            ),
            "A script with `cladon.run`": lambda file: python("-c", script, file, cwd=folder),
            "`cladon run`, with its report": lambda file: python(*cladon, "run", file, cwd=folder),
        }
        finish(client, files[0])  # compiles
        for name, way in ways.items():
            row(name, [seconds(way, file) for file in files])
        row("`cladon status`", [seconds(python, *cladon, "status", "--connect", state), None])
        row("`cladon --help`", [seconds(python, *cladon, "--help"), None])
