"""What a study on a coordinator is, under either client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from cladon.client.archive import RemoteArchive, champion_of
from cladon.client.background import finish
from cladon.client.results import Run, Study

if TYPE_CHECKING:
    from cladon.client.http import Http
    from cladon.protocol.champion import NetworkDocument, ScoredChampion
    from cladon.protocol.status import RunStatus, StudyStatus


class RemoteStudy(Study):
    def __init__(self, status: StudyStatus, http: Http) -> None:
        self._http = http
        self._statuses: dict[str, RunStatus] = {}
        self._recent: dict[str, list[ScoredChampion]] | None = None
        super().__init__(status, RemoteArchive(http, self._statuses))

    def _update(self, status: StudyStatus) -> Self:
        self._recent = None
        self._statuses.update((run["id"], run) for run in status["runs"])
        return super()._update(status)

    def _run(self, status: RunStatus) -> Run:
        archive = RemoteArchive(self._http, {status["id"]: status})
        return Run(status, self.id, archive, self._champion_of)

    def _champion_of(self, run: RunStatus) -> NetworkDocument | None:
        if self._recent is None:
            self._recent = finish(self._http.recent_champions(self.id))
        return champion_of(run, self._recent.get(run["id"], ()))

    async def _fetch_champions(self) -> None:
        """Fetch the champions, so that a run that someone has kept still gives its own."""
        self.__dict__.pop("experiment", None)
        self._recent = await self._http.recent_champions(self.id)
        for run in self.runs:
            run.champion  # noqa: B018 - it keeps the answer
