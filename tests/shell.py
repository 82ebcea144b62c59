"""The manual's shell blocks, run for real where that doesn't install anything or test again."""

import atexit
import importlib.metadata
import os
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

from tests.cluster import CLADON, ROOT, until


def shell(block):
    for line in block.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case []:
                pass
            case ["make", *targets]:
                subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
            case ["pip", "install", *wanted]:
                for requirement in wanted:
                    _check_installable(requirement)
            case ["cladon", "serve" | "worker" as role, *options]:
                process = subprocess.Popen([*CLADON, role, *options])
                atexit.register(process.wait)
                atexit.register(process.terminate)
                if role == "serve":
                    until(Path(options[options.index("--state") + 1], "client.json").exists)
            case ["cladon", *arguments]:
                subprocess.run(
                    [*CLADON, *arguments], check=True, env=os.environ | {"BROWSER": "true"}
                )
            case _:
                subprocess.run(line, shell=True, check=True)


def _check_installable(requirement):
    if requirement.startswith("."):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert set(re.findall(r"\w+", requirement)) <= project["optional-dependencies"].keys()
    else:
        assert importlib.metadata.version(requirement)
