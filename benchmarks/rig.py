"""What the benchmarks share: pinned cores, and a real service in a scratch folder."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import cladon
from cladon.local.launcher import Launcher

ROWS = "CLADON_BENCHMARK_ROWS"


def record(measure, own, against, other):
    """A row for the table of `python -m benchmarks`, where more is better."""
    if ROWS in os.environ:
        with Path(os.environ[ROWS]).open("a") as rows:
            print(json.dumps([measure, float(own), against, float(other)]), file=rows)


def pin(cores):
    """Confine this process, and all that it starts, to that many cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])


@contextlib.contextmanager
def service(workers=1, tasks=(), device="cpu"):
    """A client of a new coordinator and worker, and the launcher that owns them."""
    with (
        tempfile.TemporaryDirectory() as state,
        Launcher(Path(state), workers, tasks, device) as launcher,
    ):
        launcher.wait_until_ready()
        yield cladon.connect(state), launcher


def finish(client, experiment, **changes):
    (run,) = client.submit(experiment, **changes).wait().runs
    assert (run.status, run.failed_evaluations) == ("finished", 0), run.error
    return run


def peak_megabytes(child):
    """The peak resident memory of a launched program, summed over its processes."""
    import psutil  # only here, since `make gpu-check` must work without it

    process = psutil.Process(child.pid)
    statuses = (Path(f"/proc/{p.pid}/status").read_text() for p in (process, *process.children()))
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024
