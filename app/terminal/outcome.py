"""What a command prints when a study has ended."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

from cladon.analysis.wording import number
from cladon.client.results import Study
from cladon.terminal.tables import plain, remarks, study_table

if TYPE_CHECKING:
    from cladon.analysis.report.contents import Contents


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def say(text: str, *, stderr: bool = False) -> None:
    Console(stderr=stderr).print(plain(text), soft_wrap=True)


def print_study(study: Study, *, as_json: bool, table: RenderableType | None = None) -> None:
    """With `as_json`, standard output gets the JSON alone and the table goes to standard error."""
    console = Console(stderr=as_json, highlight=False)
    console.print(_heading(study.name, study.id, study.status), table or study_table(study))
    for remark in remarks(study):
        console.print(remark, soft_wrap=True)
    if any(run.metrics for run in study.runs) and study.best.metrics:
        metrics = ", ".join(f"{name} {number(value)}" for name, value in study.best.metrics.items())
        console.print(plain(f"Best run ({study.best.task}): {metrics}"), soft_wrap=True)
    if as_json:
        print_json(study.to_json())


def print_comparison(contents: Contents) -> None:
    from cladon.terminal.comparison_table import comparison_table

    study, console = contents.records.status, Console(highlight=False)
    console.print(_heading(study["name"], study["id"], study["status"]), comparison_table(contents))
    for caveat in contents.caveats:
        console.print(plain(caveat, "yellow"), soft_wrap=True)


def _heading(name: str, id: str, status: str) -> RenderableType:
    return plain(f"{name} ({id}): {status}", "bold")


def exit_status(study: Study) -> int:
    if any(run.bad_input for run in study.runs):
        return 2
    return 0 if study.status == "finished" else 1
