"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cladon.protocol import limits

File = Annotated[Path, typer.Argument(metavar="FILE", help="An experiment, in TOML or JSON.")]
StudyKey = Annotated[str, typer.Argument(metavar="STUDY", help="A study's id or name.")]
Connect = Annotated[
    Path,
    typer.Option(
        envvar="CLADON_CONNECT", metavar="PATH", help="client.json, or the folder that holds it."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Write JSON alone to standard output.")]
JsonLogs = Annotated[bool, typer.Option("--json-logs", help="Log a JSON object a line.")]
Tasks = Annotated[
    list[str] | None,
    typer.Option("--task", metavar="MODULE:NAME", help="Offer a task of your own. May repeat."),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", metavar="MODULE", help="Add its objectives and algorithms. May repeat."
    ),
]
Rescore = Annotated[
    bool,
    typer.Option("--rescore", help="The task has changed: score the populations again, and go on."),
]
Processes = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=limits.PROCESSES,
        metavar="N",
        help="Processes that evaluate.  [default: one for each core]",
    ),
]
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="PORT", help="[default: the folder's last]")
]
WorkerConnect = Annotated[
    Path, typer.Option(metavar="PATH", help="worker.json, or the folder that holds it.")
]
