"""Commands that show a study's results."""

from pathlib import Path
from typing import Annotated

import typer

from cladon.commands.options import Connect
from cladon.protocol import limits

Results = Annotated[
    Path | None,
    typer.Argument(
        metavar="PATH",
        help="A state folder, or a coordinator's client.json.  [default: the latest run here]",
    ),
]
StudyOption = Annotated[
    str | None, typer.Option(metavar="ID", help="A study's id or name.  [default: the latest]")
]
Treatment = Annotated[str | None, typer.Option(metavar="NAME", help="Only this treatment's runs.")]
Replicate = Annotated[int | None, typer.Option(metavar="N", help="Only this replicate.")]


def export(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="PATH", help="A state folder, a coordinator's client.json, or a network's JSON."
        ),
    ],
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="The champion as .json, .onnx, .pt2, .pt or .graphml, or the history as .csv.",
        ),
    ],
    study: StudyOption = None,
    treatment: Treatment = None,
    replicate: Replicate = None,
    float64: Annotated[
        bool, typer.Option("--float64", help="ONNX and torch in Cladon's own precision.")
    ] = False,
) -> None:
    """Write the best champion, or the runs' history, for use elsewhere."""
    from cladon.results import exporting
    from cladon.terminal import outcome

    for line in exporting.export(source, files, study, treatment, replicate, float64):
        outcome.say(line)


def report(
    results: Results = None,
    study: StudyOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="A folder, or the page's path if it ends in .html.  [default: report-ID]",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The treatment to test against.  [default: the first]"),
    ] = None,
    solved_at: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="The fitness that counts as solved, at most stop.fitness.  [default: that]",
        ),
    ] = None,
) -> None:
    """Write a study's report: one HTML page, its figures as SVG and PDF, and its numbers as CSV."""
    from cladon.results import finding, reporting
    from cladon.terminal import outcome

    page, contents = reporting.make_report(
        results or finding.latest_folder(), output, study, baseline, solved_at
    )
    outcome.print_comparison(contents)
    outcome.say(f"Report: {page}")


def dashboard(
    connect: Connect,
    browser: Annotated[bool, typer.Option(help="Open the link, as well as printing it.")] = True,
) -> None:
    """Open a coordinator's dashboard, with a link that works once."""
    import webbrowser

    from cladon import front_door
    from cladon.terminal import outcome

    link = front_door.connect(connect).dashboard()
    outcome.say(link)
    outcome.say(
        f"It signs one browser in, within {limits.LINK_SECONDS // 60} minutes.", stderr=True
    )
    if browser:
        webbrowser.open(link)


def replay(
    results: Results = None,
    study: StudyOption = None,
    treatment: Treatment = None,
    replicate: Replicate = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .gif, .mp4 or .webm.  [default: replay.gif]"
        ),
    ] = None,
) -> None:
    """Write the best hexapod's gait as an animation and a footfall diagram."""
    from cladon.results.replaying import replay_best
    from cladon.terminal import outcome

    animation, diagram = replay_best(results, study, treatment, replicate, output)
    outcome.say(f"Animation: {animation}\nFootfalls: {diagram}")
