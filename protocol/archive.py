"""Where results fetch their larger parts: a store on disk, or a coordinator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from cladon.protocol.champion import NetworkDocument
    from cladon.protocol.experiment import Experiment
    from cladon.protocol.plan import Plan
    from cladon.protocol.status import HistoryColumns
    from cladon.protocol.table import Array, Table


class Archive(Protocol):
    """Each answer is as of the run's last checkpoint, and empty before its first."""

    def experiment(self, study: str) -> Experiment: ...
    def champions(self, study: str) -> dict[str, NetworkDocument | None]: ...
    def plan(self, run: str) -> Plan | None: ...
    def history(self, run: str) -> HistoryColumns: ...
    def population(self, run: str) -> Table | None: ...
    def arrays(self, run: str) -> dict[str, Array]: ...
