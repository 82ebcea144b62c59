"""A real coordinator and worker on loopback, as children of this process."""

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
from cladon.workers.pool import TUNING, available_cores

_SECONDS_TO_SAVE = 60


class Launcher:
    """Both children start on entry and load side by side. Leaving saves and stops them."""

    def __init__(
        self,
        state: Path,
        workers: int | None = None,
        tasks: Sequence[str] = (),
        device: str = "cpu",
    ) -> None:
        processes = available_cores() if workers is None else workers
        if not isinstance(processes, int) or not 1 <= processes <= limits.PROCESSES:
            raise InputError(f"workers must be from 1 to {limits.PROCESSES}, not {workers!r}.")
        self.state = state
        worker = {"processes": processes, "tasks": [*tasks], "device": device}
        self._options = {"coordinator": {}, "worker": worker}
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
                [sys.executable, "-P", "-m", "cladon.launched", role],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | TUNING,
                process_group=0,
            )
            assert child.stdin
            child.stdin.write(json.dumps({"state": str(self.state), **options}).encode() + b"\n")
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
