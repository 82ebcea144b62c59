"""The command line. Each command imports what it needs, so that help and status are quick."""

import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError

app = typer.Typer(
    help="Neuroevolution as a service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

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


@app.command()
def run(
    file: File,
    workers: Processes = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where results go. The same folder again resumes."),
    ] = None,
    task: Tasks = None,
    as_json: Json = False,
) -> None:
    """Run an experiment here, on a coordinator and workers started for it."""
    from cladon.embedded import new_state_folder, run_embedded
    from cladon.protocol.reading import read_experiment

    experiment = read_experiment(file)
    folder = state or new_state_folder(experiment)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        id = run_embedded(experiment, folder, workers, task or (), shown=True)
    except KeyboardInterrupt:
        again = ["cladon", *sys.argv[1:], *([] if state else ["--state", str(folder)])]
        typer.echo(f"\nStopped and saved. To resume, run:\n  {shlex.join(again)}", err=True)
        raise typer.Exit(130) from None

    from cladon import front_door, outcome

    study = front_door.open(folder, id)
    outcome.print_study(study, as_json=as_json)
    outcome.say(f"Results: {folder}", stderr=as_json)
    if any(run.champion for run in study.runs) and (best := study.best).champion:
        from cladon.analysis.network_figure import save_network_figure

        title = (
            f"{study.name}: fitness {best.best_fitness:.4g} in generation {best.best_generation}"
        )
        save_network_figure(best.champion, folder / "champion.png", title)
        outcome.say(f"Champion: {folder / 'champion.png'}", stderr=as_json)
        if "footfalls" in best.arrays:
            command = shlex.join(["cladon", "replay", str(folder)])
            outcome.say(f"To watch it walk: {command}", stderr=as_json)
    raise typer.Exit(outcome.exit_status(study))


@app.command()
def serve(
    state: Annotated[Path, typer.Option(metavar="DIR", help="The store, keys and token go here.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = None,
    worker_port: Port = None,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="The name by which others reach this machine."),
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most genomes in one message.")
    ] = None,
    json_logs: JsonLogs = False,
) -> None:
    """Start a coordinator, and resume its unfinished studies."""
    from cladon import daemons
    from cladon.logs import configure_logs
    from cladon.server.service import ServiceOptions

    def say_how_to_connect() -> None:
        worker, client = (shlex.quote(str(state / f"{name}.json")) for name in ("worker", "client"))
        typer.echo(f"Add workers:  cladon worker --connect {worker}", err=True)
        typer.echo(f"Submit:       cladon submit FILE --connect {client}", err=True)

    configure_logs(sys.stderr, as_json=json_logs)
    options = ServiceOptions(
        state=state,
        host=host,
        port=port,
        worker_port=worker_port,
        advertise=advertise,
        batch_size=batch_size,
    )
    daemons.serve(options, say_how_to_connect)
    typer.echo("Stopped and saved. The same command resumes every unfinished study.", err=True)


@app.command()
def worker(
    connect: Annotated[
        Path, typer.Option(metavar="PATH", help="worker.json, or the folder that holds it.")
    ],
    processes: Processes = None,
    task: Tasks = None,
    idle_exit: Annotated[
        float | None, typer.Option(min=0.1, metavar="SECONDS", help="Leave after this long idle.")
    ] = None,
    json_logs: JsonLogs = False,
) -> None:
    """Evaluate genomes for a coordinator."""
    from cladon import daemons
    from cladon.logs import configure_logs
    from cladon.workers.pool import available_cores
    from cladon.workers.supervisor import WorkerOptions

    configure_logs(sys.stderr, as_json=json_logs)
    options = WorkerOptions(
        connect=connect,
        processes=processes or available_cores(),
        tasks=tuple(task or ()),
        idle_exit=idle_exit,
    )
    daemons.work(options)


@app.command()
def submit(
    file: File,
    connect: Connect,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the study to its end.")] = False,
    as_json: Json = False,
) -> None:
    """Queue an experiment on a coordinator, and print its study's id."""
    from cladon import front_door, outcome

    study = front_door.connect(connect).submit(file)
    if wait:
        watch(study.id, connect, as_json)
    elif as_json:
        outcome.print_json(study.to_json())
    else:
        outcome.say(study.id)
        outcome.say(f"Queued. To follow it: {_watch_command(study.id, connect)}", stderr=True)


@app.command()
def status(
    connect: Connect,
    study: Annotated[str | None, typer.Argument(help="A study's id or name.")] = None,
    as_json: Json = False,
) -> None:
    """Show the studies and workers, or one study's runs."""
    from rich.console import Console

    from cladon import front_door, outcome, tables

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
    console.print(tables.workers_table(workers) if workers else "No workers are connected.")


@app.command()
def watch(study: StudyKey, connect: Connect, as_json: Json = False) -> None:
    """Follow a study to its end."""
    from cladon import front_door, outcome
    from cladon.display import Display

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


@app.command()
def cancel(study: StudyKey, connect: Connect, as_json: Json = False) -> None:
    """End a study's unfinished runs, keeping what they have found."""
    from cladon import front_door, outcome

    outcome.print_study(front_door.connect(connect).study(study).cancel(), as_json=as_json)


@app.command()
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


def _watch_command(study: str, connect: Path) -> str:
    return shlex.join(["cladon", "watch", study, "--connect", str(connect)])


def main() -> None:
    try:
        app(prog_name="cladon")
    except CladonError as error:
        typer.echo(str(error), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
