"""The coordinator's side of an analyst: one request at a time, with answers shared by watchers."""

import asyncio
import contextlib
import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from cladon.protocol import limits

_IDLE_SECONDS = 60
_FRESH_SECONDS = 1.0
_REST = 10  # an answer is reused for this many times as long as it took


class Answer(NamedTuple):
    status: int
    body: bytes


def _refusal(status: int, error: str) -> Answer:
    return Answer(status, json.dumps({"error": error}).encode())


class Desk:
    """The analyst starts with the first request, and leaves when nobody has asked for a while."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: asyncio.subprocess.Process | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._turn, self._waiting = asyncio.Lock(), 0
        self._kept: dict[object, tuple[float, Answer]] = {}  # with the time at which it is stale

    async def ask(self, kind: str, study: str, version: object) -> Answer:
        """An answer is never reused for another `version` of the study."""
        if self._waiting >= limits.ANALYSES_WAITING:
            return _refusal(429, "Too many analyses are waiting. Try again soon.")
        self._waiting += 1
        try:
            async with self._turn:
                now, key = time.monotonic(), (kind, study, version)
                self._kept = {k: kept for k, kept in self._kept.items() if kept[0] > now}
                if key not in self._kept:
                    answer = await self._consult(kind, study)
                    took = time.monotonic() - now
                    rest = min(max(_FRESH_SECONDS, _REST * took), limits.STALE_ANALYSIS_SECONDS)
                    self._kept[key] = now + took + rest, answer
                return self._kept[key][1]
        finally:
            self._waiting -= 1

    async def _consult(self, kind: str, study: str) -> Answer:
        if self._idle:
            self._idle.cancel()
        if self._process is None or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "cladon.server.dashboard.analyst", self._folder),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the coordinator
            )
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        try:
            requests.write(json.dumps([kind, study]).encode() + b"\n")
            status, length = map(int, (await answers.readuntil()).split())
            body = await answers.readexactly(length)
        except asyncio.IncompleteReadError:
            await self._process.wait()
            return _refusal(500, "The analysis failed. The coordinator's log has the details.")
        except asyncio.CancelledError:
            self._dismiss()  # its answer would go to the next request
            raise
        self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss)
        return Answer(status, body)

    def _dismiss(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
        self._process, self._kept = None, {}

    async def close(self) -> None:
        process = self._process
        self._dismiss()
        if process:
            await process.wait()
