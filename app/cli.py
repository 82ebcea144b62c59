"""The command line: every command, and how errors become an exit status."""

import gc
import sys
from typing import Annotated

import typer

import cladon
from cladon.commands import example, manage, results, run, scale, service, studies
from cladon.protocol.errors import CladonError, InputError

app = typer.Typer(
    help="Neuroevolution as a service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    run.run,
    example.example,
    service.serve,
    service.worker,
    studies.submit,
    studies.status,
    studies.watch,
    manage.pause,
    manage.resume,
    manage.cancel,
    manage.extend,
    manage.delete,
    manage.backup,
    results.export,
    results.report,
    results.dashboard,
    results.replay,
):
    app.command()(command)

scaling = typer.Typer(help="Keep workers on a cluster.", no_args_is_help=True)
scaling.command()(scale.ray)
scaling.command()(scale.slurm)
app.add_typer(scaling, name="scale")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cladon {cladon.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the release and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="cladon")
    except CladonError as error:
        typer.echo(str(error), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python would spend up to half a second collecting objects as it exits
