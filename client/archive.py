"""A coordinator as the archive from which results fetch their larger parts."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, cast

from cladon.client.background import finish
from cladon.protocol.archive import Archive as Archive

if TYPE_CHECKING:
    from cladon.client.http import Http
    from cladon.protocol.champion import NetworkDocument
    from cladon.protocol.experiment import Experiment
    from cladon.protocol.plan import Plan
    from cladon.protocol.status import HistoryColumns
    from cladon.protocol.table import Array, Table


class RemoteArchive(Archive):
    def __init__(self, http: Http) -> None:
        self._http = http

    def _get(self, *path: str) -> object:
        return finish(self._http.get(*path))

    def experiment(self, study: str) -> Experiment:
        from cladon.protocol.experiment import Experiment

        return Experiment.model_validate(self._get("studies", study, "experiment"))

    def champions(self, study: str) -> dict[str, NetworkDocument | None]:
        return cast("dict[str, NetworkDocument | None]", self._get("studies", study, "champions"))

    def plan(self, run: str) -> Plan | None:
        from cladon.protocol.plan import Plan

        plan = self._get("runs", run, "plan")
        return Plan.model_validate_json(json.dumps(plan)) if plan else None

    def history(self, run: str) -> HistoryColumns:
        return cast("HistoryColumns", self._get("runs", run, "history"))

    def population(self, run: str) -> Table | None:
        return cast("Table | None", self._get("runs", run, "population"))

    def arrays(self, run: str) -> dict[str, Array]:
        return cast("dict[str, Array]", self._get("runs", run, "arrays"))
