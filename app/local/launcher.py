"""A real coordinator and worker on loopback, as children of this process."""

import base64
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError
from cladon.workers.child import TUNING, available_cores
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
        self.state = state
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

    def __enter__(self) -> Self:
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.state / "coordinator.log").touch()
        except OSError as error:
            raise InputError(f"{self.state} can't be a state folder: {error.strerror}.") from None
        for role, options in self._options.items():
            # In its own group, so that Ctrl-C reaches us alone and we stop them in order. A new
            # session would do that too, but Linux would then exempt it from the user's `nice`.
            self.children[role] = child = subprocess.Popen(
                [sys.executable, "-P", "-m", "cladon.local.launched", role],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | TUNING,
                process_group=0,
            )
            assert child.stdin
            line = json.dumps({"state": str(self.state), **options}).encode() + b"\n"
            with (
                contextlib.suppress(BrokenPipeError),
                open(child.stdin.fileno(), "wb", closefd=False) as pipe,
            ):
                pipe.write(line)  # a child's death shows when it doesn't answer
        return self

    def wait_until_ready(self) -> None:
        for role, child in self.children.items():
            assert child.stdout
            line = child.stdout.readline()
            if not line:
                raise self._died(role)
            if error := json.loads(line):
                raise InputError(error)

    def check(self) -> None:
        for role, child in self.children.items():
            if child.poll() is not None:
                raise self._died(role)

    def _died(self, role: str) -> CladonError:
        return CladonError(
            f"The {role} stopped unexpectedly. Its log is {self.state / role}.log. The same state"
            " folder resumes from the last checkpoint."
        )

    def __exit__(self, *_: object) -> None:
        for child in self.children.values():
            child.terminate()
        for child in self.children.values():
            with child, contextlib.suppress(subprocess.TimeoutExpired):
                try:
                    child.wait(_SECONDS_TO_SAVE)
                finally:
                    child.kill()
