"""Commands that submit studies and look at them."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from cladon.commands.options import (
    Connect,
    File,
    Json,
    StudyKey,
)


def submit(
    file: File,
    connect: Connect,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the study to its end.")] = False,
    key: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Submitting twice with one key makes one study."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Queue an experiment on a coordinator, and print its study's id."""
    from cladon import front_door
    from cladon.terminal import outcome

    study = front_door.connect(connect).submit(file, key=key)
    if wait:
        watch(study.id, connect, as_json)
    elif as_json:
        outcome.print_json(study.to_json())
    else:
        outcome.say(study.id)
        for reason in study.waiting:
            outcome.say(reason, stderr=True)
        outcome.say(
            f"It is {study.status}. To follow it: {_watch_command(study.id, connect)}", stderr=True
        )


def status(
    connect: Connect,
    study: Annotated[str | None, typer.Argument(help="A study's id or name.")] = None,
    as_json: Json = False,
) -> None:
    """Show the studies and workers, or one study's runs."""
    from rich.console import Console

    from cladon import front_door
    from cladon.terminal import outcome, tables

    client = front_door.connect(connect)
    if study:
        outcome.print_study(client.study(study), as_json=as_json)
        return
    studies, workers = client.studies(), client.workers()
    if as_json:
        outcome.print_json({"studies": studies, "workers": workers})
        return
    console = Console(highlight=False)
    console.print(tables.studies_table(studies) if studies else "No studies yet.", "")
    for summary in studies:
        for reason in summary.get("waiting", ()):
            line = f"{summary['name']} ({summary['id']}): {reason}"
            console.print(tables.plain(line, "yellow"), soft_wrap=True)
    console.print(tables.workers_table(workers) if workers else "No workers are connected.")


def watch(study: StudyKey, connect: Connect, as_json: Json = False) -> None:
    """Follow a study to its end."""
    from cladon import front_door
    from cladon.terminal import outcome
    from cladon.terminal.display import Display

    watched = front_door.connect(connect).study(study)
    try:
        with Display() as display:
            for _ in watched.watch():
                display.update(watched)
    except KeyboardInterrupt:
        again = _watch_command(watched.id, connect)
        outcome.say(f"\nThe study goes on. To follow it again: {again}", stderr=True)
        raise typer.Exit(130) from None
    outcome.print_study(watched, as_json=as_json)
    raise typer.Exit(outcome.exit_status(watched))


def _watch_command(study: str, connect: Path) -> str:
    return shlex.join(["cladon", "watch", study, "--connect", str(connect)])
