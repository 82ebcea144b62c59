"""`cladon run`."""

import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cladon.commands.options import (
    File,
    Json,
    Plugins,
    Processes,
    Rescore,
    Tasks,
)


def run(
    file: File,
    workers: Processes = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. The same folder again resumes."),
    ] = None,
    task: Tasks = None,
    plugin: Plugins = None,
    rescore: Rescore = False,
    as_json: Json = False,
) -> None:
    """Run an experiment here, on a coordinator and workers started for it."""
    from cladon.commands.ending import conclude, getting_ready
    from cladon.local.embedded import new_state_folder, run_embedded
    from cladon.local.launcher import Launcher
    from cladon.plugins import load_plugins
    from cladon.protocol.reading import read_runnable

    load_plugins(plugin or ())
    experiment = read_runnable(file)
    folder = state or new_state_folder(experiment)
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job ignores the first
        signal.signal(number, signal.default_int_handler)
    again = ["cladon", *sys.argv[1:], *([] if state else ["--state", str(folder)])]
    resume = f"To resume, run:\n  {shlex.join(word for word in again if word != '--rescore')}"
    try:
        launcher = Launcher.for_experiment(experiment, folder, workers, task or (), plugin or ())
        launcher.output = sys.stderr.fileno() if as_json else None
        with getting_ready():
            id = run_embedded(experiment, launcher, resume, shown=True, rescore=rescore)
    except KeyboardInterrupt as interrupt:
        typer.echo(" ".join(["\nStopped.", *getattr(interrupt, "__notes__", ())]), err=True)
        raise typer.Exit(130) from None

    from cladon import front_door
    from cladon.terminal import outcome

    study = front_door.open(folder, id)
    conclude(study, folder, as_json=as_json)
    raise typer.Exit(outcome.exit_status(study))
