"""Commands that change a study, or copy the store."""

from pathlib import Path
from typing import Annotated

import typer

from cladon.commands.options import Connect, Json, Rescore, StudyKey
from cladon.protocol.errors import InputError, suggest


def pause(study: StudyKey, connect: Connect, as_json: Json = False) -> None:
    """Save and stop a study's unfinished runs until they are resumed."""
    from cladon import front_door
    from cladon.terminal import outcome

    outcome.print_study(front_door.connect(connect).study(study).pause(), as_json=as_json)


def resume(
    study: StudyKey,
    connect: Connect,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A new limit on one evaluation.")
    ] = None,
    rescore: Rescore = False,
    as_json: Json = False,
) -> None:
    """Let a study's paused runs go on, and give failed ones another try."""
    from cladon import front_door
    from cladon.terminal import outcome

    resumed = front_door.connect(connect).study(study).resume(timeout=timeout, rescore=rescore)
    outcome.print_study(resumed, as_json=as_json)
    if resumed.status == "finished":
        outcome.say("It has reached its stop. To go further, use cladon extend.", stderr=True)


def cancel(study: StudyKey, connect: Connect, as_json: Json = False) -> None:
    """End a study's unfinished runs, keeping what they have found."""
    from cladon import front_door
    from cladon.terminal import outcome

    outcome.print_study(front_door.connect(connect).study(study).cancel(), as_json=as_json)


def extend(
    study: StudyKey,
    connect: Connect,
    generations: Annotated[int | None, typer.Option(metavar="N", help="The new total.")] = None,
    evaluations: Annotated[int | None, typer.Option(metavar="N", help="The new total.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="The new total.")] = None,
    fitness: Annotated[float | None, typer.Option(metavar="X", help="The new target.")] = None,
    lift: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Drop that limit, as --lift fitness.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Let a study's runs, finished or not, go on under a later stop."""
    from cladon import front_door
    from cladon.terminal import outcome

    given = {
        "generations": generations,
        "evaluations": evaluations,
        "seconds": seconds,
        "fitness": fitness,
    }
    for key in lift or ():
        if key not in given:
            raise InputError(f'--lift can\'t be "{key}". {suggest(key, given)}')
    stop = dict.fromkeys(lift or ()) | {k: value for k, value in given.items() if value is not None}
    outcome.print_study(front_door.connect(connect).study(study).extend(**stop), as_json=as_json)


def delete(
    study: StudyKey,
    connect: Connect,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False,
) -> None:
    """Stop a study and remove all that is stored of it."""
    import sys

    from cladon import front_door
    from cladon.terminal import outcome

    found = front_door.connect(connect).study(study)
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Delete {found.name} ({found.id}) for good?", abort=True, err=True)
    found.delete()
    outcome.say(f"Deleted {found.name} ({found.id}).")


def backup(
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new state folder for the copy.")],
    state: Annotated[Path, typer.Option(metavar="DIR", help="The state folder to copy.")],
) -> None:
    """Copy a state folder's studies, but not its secrets, even while its coordinator runs."""
    from cladon.server.database import Database

    Database(state).back_up(target)
    typer.echo(f"Copied to {target}.")
