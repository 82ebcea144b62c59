"""The program of one evaluating process. Its supervisor is at the other end of a socket pair."""

import contextlib
import faulthandler
import fcntl
import gc
import io
import os
import resource
import signal
import socket
import sys
from multiprocessing.connection import Connection

from numba.core import event

from cladon.protocol.errors import CladonError
from cladon.protocol.messages import Echo, Failed, Heartbeat, Job, decode, encode
from cladon.workers import forks
from cladon.workers.catalog import Catalog
from cladon.workers.child import RETIRE, RETRY, STACK_SIGNAL
from cladon.workers.clock import clock
from cladon.workers.cores import available_cores
from cladon.workers.devices import platform_of
from cladon.workers.generators import SeedTorchOnImport, seed_globals
from cladon.workers.jobs import Jobs
from cladon.workers.setups import flush_files
from cladon.workers.tracebacks import explain


class _Compilations(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        clock.note_compilation(1)

    def on_end(self, _: object) -> None:
        clock.note_compilation(-1)


class _MemoryWatch:
    """Notices a leak before it takes the memory that the machine's other processes need."""

    def __init__(self) -> None:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self._allowance = max(2**30, total // (2 * available_cores()))
        self._setups, self._baseline = -1, 0

    def has_grown_too_much(self, setups: int) -> bool:
        """Since the first job after the latest set-up, which shows what the tasks really need."""
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if setups != self._setups:
            self._setups, self._baseline = setups, peak
        return peak - self._baseline > self._allowance


def serve(supervisor: Connection, device: str, locations: list[str]) -> None:
    try:
        if locations:
            seed_globals(0)  # so that what a module draws as it is imported is the same everywhere
        catalog = Catalog(locations)
    except Exception as error:
        supervisor.send_bytes(encode(Failed(lease=0, cause="setup", error=explain(error))))
        return
    ready = Heartbeat(
        name=socket.gethostname(),
        device=device,
        platform=platform_of(device),
        tasks=catalog.offers,
        versions=catalog.versions,
        processes=1,
        leases=[],
    )
    supervisor.send_bytes(encode(ready))
    jobs, memory, is_new = Jobs(catalog, device), _MemoryWatch(), True
    while True:
        message = decode(supervisor.recv_bytes())
        if isinstance(message, Echo):
            jobs.setups.keep_only(message.runs)
        elif isinstance(message, Job):
            reply, suspect, broken = jobs.perform(message)
            clock.stop()
            if suspect and not is_new:
                supervisor.send_bytes(RETRY)
                return
            if broken or memory.has_grown_too_much(jobs.setups.count):
                supervisor.send_bytes(RETIRE)
            supervisor.send_bytes(encode(reply))
            is_new = False


def _die_with_supervisor(lifeline: int) -> None:
    """The kernel kills this process group when the pipe closes, even if a task holds the GIL."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _stop(*_: object) -> None:
    """In mid-job. An exception wouldn't do, as the task or a `__del__` might swallow it."""
    flush_files()
    os._exit(0)


def _after_fork() -> None:
    forks.note_fork()
    clock.attach()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _refuse_breakpoint(*_: object, **__: object) -> None:
    raise CladonError(
        "breakpoint() can't stop in a worker's process, which has no terminal. To debug the task,"
        " call it yourself on a network, such as study.best.network or one from cladon.load."
    )


def main(descriptors: list[int], device: str, locations: list[str]) -> None:
    channel, lifeline, shared_clock, stack = descriptors
    for descriptor in (channel, shared_clock, stack):
        os.set_inheritable(descriptor, False)
    _die_with_supervisor(lifeline)
    clock.attach(shared_clock)
    event.register("numba:compiler_lock", _Compilations())
    faulthandler.register(STACK_SIGNAL, stack, all_threads=False)
    os.register_at_fork(after_in_child=_after_fork)
    sys.meta_path.insert(0, SeedTorchOnImport())
    sys.breakpointhook = _refuse_breakpoint
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, _stop)
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(channel), device, locations)
    flush_files()
    gc.freeze()  # or Python would spend half a second collecting numba's objects as it exits
