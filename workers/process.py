"""The program of one evaluating process. Its supervisor is at the other end of a socket pair."""

import contextlib
import fcntl
import os
import platform
import socket
import sys
from collections.abc import Iterator
from importlib.metadata import version
from multiprocessing.connection import Connection

import llvmlite.binding
from numba.core import event

from cladon.protocol.messages import Failed, Heartbeat, Job, decode, encode
from cladon.workers.catalog import Catalog
from cladon.workers.child import CLOCK_START, CLOCK_STOP
from cladon.workers.jobs import Jobs
from cladon.workers.tracebacks import explain


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Tells the supervisor when an evaluation's time runs. Compiling doesn't count."""

    def __init__(self, supervisor: Connection) -> None:
        self._supervisor, self._compiling = supervisor, 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        self._supervisor.send_bytes(CLOCK_START)
        with event.install_listener("numba:compiler_lock", self):
            yield

    def on_start(self, _: object) -> None:
        self._compiling += 1
        if self._compiling == 1:
            self._supervisor.send_bytes(CLOCK_STOP)

    def on_end(self, _: object) -> None:
        self._compiling -= 1
        if not self._compiling:
            self._supervisor.send_bytes(CLOCK_START)


def serve(supervisor: Connection, device: str, locations: list[str]) -> None:
    try:
        catalog = Catalog(locations)
    except Exception as error:
        supervisor.send_bytes(encode(Failed(lease=0, cause="setup", error=explain(error))))
        return
    machine = f"{platform.system()} {platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    ready = Heartbeat(
        name=socket.gethostname(),
        device=device,
        platform=f"{machine} {device.partition(':')[0]}, cladon {version('cladon')}",
        tasks=catalog.offers,
        processes=1,
        leases=[],
    )
    supervisor.send_bytes(encode(ready))
    jobs, stopwatch = Jobs(catalog, device), _Stopwatch(supervisor)
    while isinstance(job := decode(supervisor.recv_bytes()), Job):
        reply = jobs.perform(job, stopwatch if job.timeout else contextlib.nullcontext)
        supervisor.send_bytes(encode(reply))


def _die_with_supervisor(lifeline: int) -> None:
    """The kernel signals this process group when the pipe closes, even if a task holds the GIL."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    channel, lifeline = map(int, sys.argv[1:3])
    os.set_inheritable(channel, False)
    _die_with_supervisor(lifeline)
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(channel), sys.argv[3], sys.argv[4:])
