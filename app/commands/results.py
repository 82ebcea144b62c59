"""Commands that make files from a study's results."""

from pathlib import Path
from typing import Annotated

import typer


def replay(
    results: Annotated[
        Path | None,
        typer.Argument(
            metavar="PATH",
            help="A state folder, or a coordinator's client.json.  [default: the latest run here]",
        ),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="ID", help="A study's id or name.  [default: the latest]")
    ] = None,
    treatment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this treatment's runs.")
    ] = None,
    replicate: Annotated[int | None, typer.Option(metavar="N", help="Only this replicate.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .gif, .mp4 or .webm.  [default: replay.gif]"
        ),
    ] = None,
) -> None:
    """Write the best hexapod's gait as an animation and a footfall diagram."""
    from cladon import outcome
    from cladon.replaying import replay_best

    animation, diagram = replay_best(results, study, treatment, replicate, output)
    outcome.say(f"Animation: {animation}\nFootfalls: {diagram}")
