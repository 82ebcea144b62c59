"""Where results fetch their larger parts: from a coordinator, or from a copy in memory."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from cladon.client.background import finish
from cladon.protocol.archive import Archive as Archive

if TYPE_CHECKING:
    from cladon.client.http import Http
    from cladon.protocol.champion import NetworkDocument, ScoredChampion
    from cladon.protocol.experiment import Experiment
    from cladon.protocol.plan import Plan
    from cladon.protocol.status import HistoryColumns, RunStatus
    from cladon.protocol.table import Array, Table


class RemoteArchive(Archive):
    """Its answers belong with those statuses, even if the runs have gone on since."""

    def __init__(self, http: Http, runs: Mapping[str, RunStatus]) -> None:
        self._http, self._runs = http, runs

    def _get(self, *path: str, **query: str) -> Any:
        return finish(self._http.get(*path, **query))

    def experiment(self, study: str) -> Experiment:
        from cladon.protocol.experiment import Experiment

        return Experiment.model_validate(self._get("studies", study, "experiment"))

    def champions(self, study: str) -> dict[str, NetworkDocument | None]:
        recent = finish(self._http.recent_champions(study))
        return {id: champion_of(run, recent.get(id, ())) for id, run in self._runs.items()}

    def plan(self, run: str) -> Plan | None:
        from cladon.protocol.plan import Plan

        plan = self._get("runs", run, "plan")
        return Plan.model_validate_json(json.dumps(plan)) if plan else None

    def history(self, run: str) -> HistoryColumns:
        columns, last = self._get("runs", run, "history"), self._runs[run]["generations"]
        rows = sum(generation <= last for generation in columns["generation"])
        return {name: values[:rows] for name, values in columns.items()}

    def population(self, run: str) -> Table | None:
        return cast("Table | None", self._get("runs", run, "population", **self._moment(run)))

    def arrays(self, run: str) -> dict[str, Array]:
        return cast("dict[str, Array]", self._get("runs", run, "arrays", **self._moment(run)))

    def _moment(self, run: str) -> dict[str, str]:
        """A run that is under way has no moment but its last checkpoint's."""
        digest, phase = self._runs[run]["digest"], self._runs[run]["status"]
        return {"digest": digest} if digest and phase not in ("running", "queued") else {}


def champion_of(run: RunStatus, recent: Sequence[ScoredChampion]) -> NetworkDocument | None:
    """The one whose fitness the status gives. The first is the stored one."""
    return next((network for fitness, network in recent if fitness == run["best_fitness"]), None)


class HeldArchive(Archive):
    """All the parts of some runs, so that a pickled result needs no folder and holds no token."""

    def __init__(
        self, source: Archive, study: str, champions: dict[str, NetworkDocument | None]
    ) -> None:
        self._experiment, self._champions = source.experiment(study), champions
        self._plans = {run: source.plan(run) for run in champions}
        self._histories = {run: source.history(run) for run in champions}
        self._populations = {run: source.population(run) for run in champions}
        self._arrays = {run: source.arrays(run) for run in champions}

    def experiment(self, study: str) -> Experiment:
        return self._experiment

    def champions(self, study: str) -> dict[str, NetworkDocument | None]:
        return self._champions

    def plan(self, run: str) -> Plan | None:
        return self._plans[run]

    def history(self, run: str) -> HistoryColumns:
        return self._histories[run]

    def population(self, run: str) -> Table | None:
        return self._populations[run]

    def arrays(self, run: str) -> dict[str, Array]:
        return self._arrays[run]
