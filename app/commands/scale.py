"""`cladon scale`: workers placed by Ray or Slurm."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cladon.commands.options import Tasks, WorkerConnect
from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.protocol.extras import require

if TYPE_CHECKING:
    from cladon.workers.supervisor import WorkerOptions

Workers = Annotated[
    int, typer.Option(min=1, max=limits.WORKERS, metavar="N", help="How many to keep.")
]
Cpus = Annotated[
    int,
    typer.Option(min=1, max=limits.PROCESSES, metavar="N", help="Cores, and processes, for each."),
]


def ray(
    connect: WorkerConnect,
    workers: Workers = 1,
    cpus: Cpus = 1,
    gpus: Annotated[float, typer.Option(min=0, metavar="N", help="GPUs for each.")] = 0,
    address: Annotated[str, typer.Option(help="The Ray cluster.")] = "auto",
    task: Tasks = None,
) -> None:
    """Keep workers on a Ray cluster, until Ctrl-C."""
    with _until_interrupted("ray", extra="ray"):
        from cladon.scale.ray_workers import keep_workers

        keep_workers(_options(connect, cpus, gpus, task), workers, gpus, address)


def slurm(
    connect: WorkerConnect,
    workers: Workers = 1,
    cpus: Cpus = 1,
    gpus: Annotated[int, typer.Option(min=0, metavar="N", help="GPUs for each.")] = 0,
    minutes: Annotated[int, typer.Option(min=2, metavar="N", help="Each job's time limit.")] = 240,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For sbatch, as partition=short. May repeat."),
    ] = None,
    logs: Annotated[
        Path, typer.Option(metavar="DIR", help="For the jobs' files, where the nodes see it.")
    ] = Path("cladon-slurm"),
    poll: Annotated[float, typer.Option(min=0.5, metavar="SECONDS", help="Between looks.")] = 30,
    task: Tasks = None,
) -> None:
    """Keep workers in Slurm's queue, until Ctrl-C."""
    pairs = [setting.lstrip("-").partition("=") for setting in sbatch or ()]
    if not all(key and value and (key + value).isprintable() for key, _, value in pairs):
        raise InputError("--sbatch takes KEY=VALUE, as partition=short.")
    with _until_interrupted("submitit", extra="slurm"):
        from cladon.scale.slurm_workers import keep_workers

        settings = {key: value for key, _, value in pairs}
        options = _options(connect, cpus, gpus, task)
        keep_workers(options, workers, gpus, minutes, settings, logs, poll)


def _options(connect: Path, cpus: int, gpus: float, tasks: list[str] | None) -> "WorkerOptions":
    from cladon.workers.supervisor import WorkerOptions

    # A node may have GPUs that this worker wasn't given.
    device = "cuda" if gpus else "cpu"
    return WorkerOptions(connect=connect, processes=cpus, device=device, tasks=tuple(tasks or ()))


@contextlib.contextmanager
def _until_interrupted(module: str, extra: str) -> Iterator[None]:
    from cladon.logs import configure_logs

    require(module, "This", extra)
    configure_logs(sys.stderr, as_json=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield
