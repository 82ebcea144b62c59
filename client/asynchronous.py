"""The client for asyncio programs."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cladon.client.archive import RemoteArchive
from cladon.client.http import PATIENCE_SECONDS, Http
from cladon.client.results import Study
from cladon.protocol.status import StudyStatus, StudySummary, WorkerStatus

if TYPE_CHECKING:
    from cladon.protocol.reading import Source


class AsyncStudy(Study):
    """A study on a coordinator. Its runs' large parts block while they are first fetched."""

    def __init__(self, status: StudyStatus, http: Http) -> None:
        super().__init__(status, RemoteArchive(http))
        self._http = http

    async def watch(self, *, patience: float = PATIENCE_SECONDS) -> AsyncGenerator[Self]:
        """Yield this study whenever it changes, to its end.

        A coordinator that restarts within `patience` seconds goes unnoticed.
        """
        async for status in self._http.follow(self.id, patience):
            yield self._update(status)

    async def wait(self, *, patience: float = PATIENCE_SECONDS) -> Self:
        return self._update(await self._http.wait(self.id, patience))

    async def refresh(self) -> Self:
        return self._update(await self._http.study(self.id))

    async def cancel(self) -> Self:
        """End every unfinished run. What they have found so far is kept."""
        return self._update(await self._http.cancel(self.id))


class AsyncClient:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`path` is a coordinator's client.json, or the state folder that holds it."""
        self._http = Http(Path(path))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def submit(self, experiment: Source, /, **changes: object) -> AsyncStudy:
        """Queue a file, a dict or an `Experiment`. Keywords replace its top-level keys."""
        return AsyncStudy(await self._http.submit(experiment, changes), self._http)

    async def study(self, key: str) -> AsyncStudy:
        """The study with that id, or with a name that no other has."""
        return AsyncStudy(await self._http.study(key), self._http)

    async def studies(self) -> list[StudySummary]:
        return list(await self._http.get("studies"))

    async def workers(self) -> list[WorkerStatus]:
        return list(await self._http.get("workers"))
