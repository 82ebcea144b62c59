"""The commands that run until they are stopped: a coordinator, and a worker."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from cladon.commands.options import (
    JsonLogs,
    Plugins,
    Port,
    Processes,
    Tasks,
    WorkerConnect,
)
from cladon.protocol import limits


def serve(
    state: Annotated[Path, typer.Option(metavar="DIR", help="The store, keys and token go here.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = None,
    worker_port: Port = None,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="The name by which others reach this machine."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="Where clients reach it, if that is through a proxy.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most genomes in one message.")
    ] = None,
    worker_timeout: Annotated[
        float,
        typer.Option(
            min=0.5, max=3600, metavar="SECONDS", help="The silence after which a worker is lost."
        ),
    ] = limits.SILENCE_SECONDS,
    tls: Annotated[
        bool | None,
        typer.Option(help="Encrypt HTTP.  [default: unless on loopback alone]", show_default=False),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Your certificate, for the folder's own.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="PEM", help="Its key.")] = None,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the token and the folder's certificate.")
    ] = False,
    new_keys: Annotated[
        bool, typer.Option("--new-keys", help="Replace the workers' keys.")
    ] = False,
    plugin: Plugins = None,
    json_logs: JsonLogs = False,
) -> None:
    """Start a coordinator, and resume its unfinished studies."""
    from cladon import daemons
    from cladon.logs import configure_logs
    from cladon.plugins import load_plugins
    from cladon.server.service import ServiceOptions

    load_plugins(plugin or ())

    def say(advice: str) -> None:
        with contextlib.suppress(OSError):  # the log may be on a full disk
            if not json_logs:
                typer.echo(advice, err=True)

    def say_how_to_connect() -> None:
        worker, client = (shlex.quote(str(state / f"{name}.json")) for name in ("worker", "client"))
        say(f"Add workers:  cladon worker --connect {worker}")
        say(f"Submit:       cladon submit FILE --connect {client}")
        say(f"Dashboard:    cladon dashboard --connect {client}")

    configure_logs(sys.stderr, as_json=json_logs)
    options = ServiceOptions(
        state=state,
        host=host,
        port=port,
        worker_port=worker_port,
        advertise=advertise,
        url=url,
        batch_size=batch_size,
        worker_timeout=worker_timeout,
        tls=tls,
        tls_cert=tls_cert,
        tls_key=tls_key,
        new_token=new_token,
        new_keys=new_keys,
    )
    daemons.serve(options, say_how_to_connect)
    say("Stopped. The same command resumes every unfinished study.")


def worker(
    connect: WorkerConnect,
    processes: Processes = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="D", help="cpu, cuda or cuda:N.  [default: cuda, if there is one]"),
    ] = None,
    task: Tasks = None,
    idle_exit: Annotated[
        float | None, typer.Option(min=0.1, metavar="SECONDS", help="Leave after this long idle.")
    ] = None,
    json_logs: JsonLogs = False,
) -> None:
    """Evaluate genomes for a coordinator."""
    from cladon import daemons
    from cladon.logs import configure_logs
    from cladon.workers.cores import available_cores
    from cladon.workers.devices import choose_device
    from cladon.workers.supervisor import WorkerOptions

    configure_logs(sys.stderr, as_json=json_logs)
    options = WorkerOptions(
        connect=connect,
        processes=processes or available_cores(),
        device=choose_device(device),
        tasks=tuple(task or ()),
        idle_exit=idle_exit,
    )
    daemons.work(options)
