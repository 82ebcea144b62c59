"""Prints a constraint that pins each dependency and extra of pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        bound = re.match(r"([\w-]+)>=([\d.]+)", requirement)
        if not bound:
            raise SystemExit(f"pyproject.toml gives {requirement} no lower bound.")
        print("==".join(bound.groups()))
