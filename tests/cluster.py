"""Real coordinators and workers on loopback, started through the command line."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

import cladon

ROOT = Path(__file__).parent.parent
CLADON = [sys.executable, "-P", "-m", "cladon"]


def until(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def command(*arguments, cwd=None):
    return subprocess.run(
        [*CLADON, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, check=False
    )


class Cluster:
    TEST_TASKS = tuple(f"tests.tasks:{name}" for name in ("Faulty", "Sleepy", "Dice"))

    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.coordinator = None
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    def start(self, log, *arguments, env=()):
        with (self.folder / log).open("a") as file:
            process = subprocess.Popen(
                [*CLADON, *map(str, arguments)],
                stdout=file,
                stderr=file,
                cwd=ROOT,
                env=os.environ | dict(env),
            )
        self._processes.append(process)
        return process

    def log(self, name="coordinator.log"):
        return (self.folder / name).read_text()

    def serve(self, *options):
        (self.folder / "coordinator.log").touch()
        starts = self.log().count("listening")
        process = self.start("coordinator.log", "serve", "--state", self.state, *options)
        until(lambda: self.log().count("listening") > starts or process.poll() is not None)
        assert process.poll() is None, self.log()
        self.coordinator, self.client = process, cladon.connect(self.state)
        return process

    def add_worker(self, *options, processes=1, tasks=(), env=()):
        offers = [part for task in tasks for part in ("--task", task)]
        connect = ["--connect", self.state / "worker.json", "--processes", processes]
        return self.start("workers.log", "worker", *connect, *offers, *options, env=env)

    def wait_for_workers(self, count):
        until(lambda: len(self.client.workers()) == count)

    def run(self, experiment, **changes):
        """The experiment's only run, ended."""
        (run,) = self.client.submit(experiment, **changes).wait(timeout=200).runs
        return run
