"""A real coordinator and worker on loopback, as children of this process."""

import base64
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.experiment import Experiment
from cladon.protocol.messages import Heartbeat
from cladon.protocol.tasks import Gym
from cladon.workers.child import TUNING
from cladon.workers.cores import available_cores
from cladon.workers.devices import choose_device
from cladon.workers.handover import wrap
from cladon.workers.locating import IMPORTING

_SECONDS_TO_SAVE = 60


class Launcher:
    """Both children start on entry and load side by side. Leaving saves and stops them."""

    def __init__(
        self,
        state: Path,
        workers: int | None = None,
        tasks: Sequence[object] = (),
        device: str = "cpu",
        plugins: Sequence[str] = (),
        environments: Sequence[str] = (),
    ) -> None:
        """A task is MODULE:NAME or itself. `environments` are the ids that the gym task needs."""
        if module := os.environ.get(IMPORTING):
            raise InputError(
                f"{module} starts a run when it is imported. Put that under:"
                ' if __name__ == "__main__":'
            )
        processes = available_cores() if workers is None else workers
        if not isinstance(processes, int) or not 1 <= processes <= limits.PROCESSES:
            raise InputError(f"workers must be from 1 to {limits.PROCESSES}, not {workers!r}.")
        self.state, self.tasks = state, tasks
        self.output: int | None = None  # a descriptor for what tasks print, if not standard output
        located = [task for task in tasks if isinstance(task, str)]
        worker: dict[str, object] = {"processes": processes, "tasks": located, "device": device}
        if tasks or environments:
            parcel = wrap([task for task in tasks if not isinstance(task, str)], environments)
            worker["parcel"] = base64.b64encode(parcel).decode()
        coordinator: dict[str, object] = {
            "plugins": [*plugins],
            "search_path": [*map(str, sys.path)],
        }
        self._options = {"coordinator": coordinator, "worker": worker}
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._answers: dict[str, BinaryIO] = {}
        self.unsaved: str | None = None  # after leaving: why the store may lack the latest work

    @classmethod
    def for_experiment(
        cls,
        experiment: Experiment,
        state: Path,
        workers: int | None,
        tasks: Sequence[object],
        plugins: Sequence[str],
    ) -> Self:
        """Looking for a GPU can take seconds, so it is done only for tasks that would use one."""
        settings = list(map(experiment.task_of, experiment.treatment_names))
        wanted = {task.device or ("cuda" if task.prefers_gpu else None) for task in settings}
        device = choose_device(None if wanted - {None} == {"cuda"} else "cpu")
        environments = [task.env for task in settings if isinstance(task, Gym)]
        return cls(state, workers, tasks, device, plugins, environments)

    def __enter__(self) -> Self:
        for role in self._options:
            self._start(role)
        return self

    def _start(self, role: str) -> None:
        ours, theirs = os.pipe()
        # In its own group, so that Ctrl-C reaches us alone and we stop them in order. A new
        # session would do that too, but Linux would then exempt it from the user's `nice`.
        self.children[role] = child = subprocess.Popen(
            [sys.executable, "-P", "-m", "cladon.local.launched", role, str(theirs)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self.output,
            pass_fds=[theirs],
            env=os.environ | TUNING,
            process_group=0,
        )
        os.close(theirs)
        self._answers[role] = os.fdopen(ours, "rb")
        assert child.stdin
        line = json.dumps({"state": str(self.state), **self._options[role]}).encode() + b"\n"
        with (
            contextlib.suppress(BrokenPipeError),
            open(child.stdin.fileno(), "wb", closefd=False) as pipe,
        ):
            pipe.write(line)  # a child's death shows when it doesn't answer

    def wait_until_ready(self, check: Callable[[Heartbeat], None] = lambda _: None) -> None:
        """`check` gets what the worker offers. If it raises, the state folder stays untouched."""
        self._answer("coordinator")
        check(Heartbeat.model_validate(self._answer("worker")))
        for role, child in self.children.items():
            assert child.stdin
            with contextlib.suppress(BrokenPipeError):
                child.stdin.write(b"\n")
            self._answer(role)

    def _answer(self, role: str) -> object:
        if not (line := self._answers[role].readline()):
            raise self._died(role)
        if isinstance(answer := json.loads(line), str):
            raise InputError(answer)
        return answer

    def check(self) -> None:
        for role, child in self.children.items():
            if child.poll() is not None:
                raise self._died(role)

    def _died(self, role: str) -> CladonError:
        why = self._last_error(role) or f"Its log is {self.state / role}.log."
        return CladonError(
            f"The {role} stopped unexpectedly. {why} The same state folder resumes from the last"
            " checkpoint."
        )

    def _last_error(self, role: str) -> str | None:
        """Of a child that has ended."""
        answers = map(json.loads, self._answers[role])
        return next((answer for answer in answers if isinstance(answer, str)), None)

    def __exit__(self, *_: object) -> None:
        self.unsaved = "The coordinator was ended before it could save. Its last checkpoint stands."
        for child in self.children.values():
            child.terminate()
        for role, child in self.children.items():
            with self._answers[role], child, contextlib.suppress(subprocess.TimeoutExpired):
                try:
                    status = child.wait(_SECONDS_TO_SAVE)
                    if role == "coordinator" and status == 0:
                        self.unsaved = None
                    elif role == "coordinator" and status > 0:
                        self.unsaved = self._last_error(role) or self.unsaved
                finally:
                    child.kill()
