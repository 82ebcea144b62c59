"""What a command prints when a study has ended."""

import json
import sys

from rich.console import Console

from cladon.client.results import Study
from cladon.tables import plain, remarks, study_table


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def say(text: str, *, stderr: bool = False) -> None:
    Console(stderr=stderr).print(plain(text), soft_wrap=True)


def print_study(study: Study, *, as_json: bool) -> None:
    """With `as_json`, standard output gets the JSON alone and the table goes to standard error."""
    console = Console(stderr=as_json, highlight=False)
    console.print(plain(f"{study.name} ({study.id}): {study.status}", "bold"), study_table(study))
    for remark in remarks(study):
        console.print(remark, soft_wrap=True)
    if any(run.metrics for run in study.runs):
        metrics = ", ".join(f"{name} {value:.4g}" for name, value in study.best.metrics.items())
        console.print(plain(f"Best run ({study.best.task}): {metrics}"), soft_wrap=True)
    if as_json:
        print_json(study.to_json())


def exit_status(study: Study) -> int:
    return 0 if study.status == "finished" else 1
