"""The client for asyncio programs."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cladon.client.http import PATIENCE_SECONDS, Http
from cladon.client.remote import RemoteStudy
from cladon.protocol.status import StudySummary, WorkerStatus

if TYPE_CHECKING:
    from cladon.protocol.reading import Source


class AsyncStudy(RemoteStudy):
    """A study on a coordinator. Its runs' large parts block while they are first fetched."""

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
        return self._update(await self._http.command(self.id, "cancel"))

    async def pause(self) -> Self:
        """Save and stop the unfinished runs until `resume`."""
        return self._update(await self._http.command(self.id, "pause"))

    async def resume(
        self,
        *,
        timeout: float | None = None,  # noqa: ASYNC109 - the task's, and not this call's
        audit: bool = False,
        rescore: bool = False,
    ) -> Self:
        """Let paused runs go on, and give failed ones another try.

        Args:
            timeout: A new `task.timeout`.
            audit: Also check finished runs against the task as it is now.
            rescore: Score every run's population again under the task as it is now, and go on.
        """
        await self._fetch_champions()
        resuming = self._http.resume(self.id, timeout=timeout, audit=audit, rescore=rescore)
        return self._update(await resuming)

    async def extend(self, **stop: float | None) -> Self:
        """Go on under those keys of `stop`, as `generations=5000`. None lifts a limit."""
        await self._fetch_champions()
        return self._update(await self._http.extend(self.id, stop))

    async def revise(self, experiment: Source) -> Self:
        """Go on under an experiment that differs only in its stop, name, timeout or device."""
        await self._fetch_champions()
        return self._update(await self._http.revise(self.id, experiment))

    async def delete(self) -> None:
        """Stop the study and remove all that is stored of it."""
        await self._http.command(self.id, method="DELETE")


class AsyncClient:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`path` is a coordinator's client.json, or the state folder that holds it."""
        self._http = Http(Path(path))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def submit(
        self, experiment: Source, /, *, key: str | None = None, **changes: object
    ) -> AsyncStudy:
        """Queue a file, a dict or an `Experiment`. Other keywords replace its top-level keys.

        Submitting again with the same `key` gives the study that the first time made.
        """
        return AsyncStudy(await self._http.submit(experiment, changes, key), self._http)

    async def study(self, key: str) -> AsyncStudy:
        """The study with that id, or with a name that no other has."""
        return AsyncStudy(await self._http.study(key), self._http)

    async def studies(self) -> list[StudySummary]:
        return list(await self._http.get("studies"))

    async def workers(self) -> list[WorkerStatus]:
        return list(await self._http.get("workers"))

    async def dashboard(self) -> str:
        """A link that signs one browser in to the dashboard."""
        return await self._http.dashboard()
