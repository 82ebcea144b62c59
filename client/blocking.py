"""The client for scripts and notebooks: the asyncio one, waited for."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cladon.client.background import finish, iterate
from cladon.client.http import PATIENCE_SECONDS, Http
from cladon.client.remote import RemoteStudy
from cladon.protocol.status import StudySummary, WorkerStatus

if TYPE_CHECKING:
    from cladon.protocol.reading import Source


class LiveStudy(RemoteStudy):
    """A study on a coordinator."""

    def watch(self, *, patience: float = PATIENCE_SECONDS) -> Iterator[Self]:
        """Yield this study whenever it changes, to its end.

        A coordinator that restarts within `patience` seconds goes unnoticed.
        """
        for status in iterate(self._http.follow(self.id, patience)):
            yield self._update(status)

    def wait(self, timeout: float | None = None, *, patience: float = PATIENCE_SECONDS) -> Self:
        """Block until the study ends. After `timeout` seconds raise TimeoutError; it goes on."""
        return self._update(finish(asyncio.wait_for(self._http.wait(self.id, patience), timeout)))

    def refresh(self) -> Self:
        return self._update(finish(self._http.study(self.id)))

    def cancel(self) -> Self:
        """End every unfinished run. What they have found so far is kept."""
        return self._update(finish(self._http.command(self.id, "cancel")))

    def pause(self) -> Self:
        """Save and stop the unfinished runs until `resume`."""
        return self._update(finish(self._http.command(self.id, "pause")))

    def resume(
        self, *, timeout: float | None = None, audit: bool = False, rescore: bool = False
    ) -> Self:
        """Let paused runs go on, and give failed ones another try.

        Args:
            timeout: A new `task.timeout`.
            audit: Also check finished runs against the task as it is now.
            rescore: Score every run's population again under the task as it is now, and go on.
        """
        finish(self._fetch_champions())
        resuming = self._http.resume(self.id, timeout=timeout, audit=audit, rescore=rescore)
        return self._update(finish(resuming))

    def extend(self, **stop: float | None) -> Self:
        """Go on under those keys of `stop`, as `generations=5000`. None lifts a limit."""
        finish(self._fetch_champions())
        return self._update(finish(self._http.extend(self.id, stop)))

    def revise(self, experiment: Source) -> Self:
        """Go on under an experiment that differs only in its stop, name, timeout or device."""
        finish(self._fetch_champions())
        return self._update(finish(self._http.revise(self.id, experiment)))

    def delete(self) -> None:
        """Stop the study and remove all that is stored of it."""
        finish(self._http.command(self.id, method="DELETE"))


class Client:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`path` is a coordinator's client.json, or the state folder that holds it."""
        self._http = Http(Path(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def submit(
        self, experiment: Source, /, *, key: str | None = None, **changes: object
    ) -> LiveStudy:
        """Queue a file, a dict or an `Experiment`. Other keywords replace its top-level keys.

        Submitting again with the same `key` gives the study that the first time made.
        """
        return LiveStudy(finish(self._http.submit(experiment, changes, key)), self._http)

    def study(self, key: str) -> LiveStudy:
        """The study with that id, or with a name that no other has."""
        return LiveStudy(finish(self._http.study(key)), self._http)

    def studies(self) -> list[StudySummary]:
        return list(finish(self._http.get("studies")))

    def workers(self) -> list[WorkerStatus]:
        return list(finish(self._http.get("workers")))

    def dashboard(self) -> str:
        """A link that signs one browser in to the dashboard."""
        return finish(self._http.dashboard())
