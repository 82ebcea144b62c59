"""What the store holds: studies, runs, checkpoints and history."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cladon.protocol.champion import NetworkDocument, ScoredChampion
from cladon.protocol.codec import pack, unpack
from cladon.protocol.errors import InputError, NotFoundError, OutdatedError, show
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.status import (
    HISTORY,
    HistoryColumns,
    Phase,
    RunStatus,
    StudyStatus,
    StudySummary,
    study_status,
    summarize,
)
from cladon.protocol.table import Array, Table
from cladon.server.checkpoint import population_in
from cladon.server.database import Database

# A sample's figures arrive after their generation's row, and fill its gaps.
_ADD_HISTORY = (
    f"INSERT INTO history VALUES (?{', ?' * len(HISTORY)}) ON CONFLICT DO UPDATE SET "
    + ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in HISTORY[1:])
)


@dataclass(frozen=True)
class Checkpoint:
    plan: Plan
    state: bytes
    champion: NetworkDocument | None = None
    arrays: Mapping[str, Array] = field(default_factory=dict)
    history: Mapping[int, Mapping[str, float]] = field(default_factory=dict)  # new rows only
    replaces_history: bool = False  # the run has started again


class Store(Database):
    """Each method is one transaction."""

    def _rows(self, query: str, *values: str) -> list[Any]:
        with self.transaction() as db:
            return db.execute(query, values).fetchall()

    def _of_study(self, db: sqlite3.Connection, id: str, columns: str) -> Any:
        row = db.execute(f"SELECT {columns} FROM studies WHERE id = ?", (id,)).fetchone()
        if row is None:
            raise NotFoundError(f"No study has the id {show(id)}.")
        return row

    def add_study(self, study: StudyStatus, experiment: Experiment) -> None:
        written = experiment.model_dump_json(exclude_unset=True)
        with self.transaction() as db:
            db.execute(
                "INSERT INTO studies VALUES (?, ?, ?, ?)",
                (study["id"], study["name"], study["created"], written),
            )
            db.executemany(
                "INSERT INTO runs VALUES (?, ?, ?, ?)",
                [(r["id"], study["id"], r["status"], json.dumps(r)) for r in study["runs"]],
            )

    def save(self, runs: Sequence[RunStatus], checkpoint: Checkpoint | None = None) -> None:
        """The runs' status and, for a single run, its checkpoint with its history."""
        with self.transaction() as db:
            _update(db, runs)
            if checkpoint:
                (run,), c = runs, checkpoint
                db.execute(
                    "REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?)",
                    (
                        run["id"],
                        c.plan.model_dump_json(),
                        json.dumps(c.champion),
                        pack(c.arrays),
                        c.state,
                    ),
                )
                if c.replaces_history:
                    db.execute("DELETE FROM history WHERE run = ?", (run["id"],))
                db.executemany(
                    _ADD_HISTORY,
                    [(run["id"], g, *map(row.get, HISTORY[1:])) for g, row in c.history.items()],
                )

    def revise(self, study: str, experiment: Experiment, runs: Sequence[RunStatus]) -> None:
        written = experiment.model_dump_json(exclude_unset=True)
        with self.transaction() as db:
            db.execute(
                "UPDATE studies SET experiment = ?, name = coalesce(?, name) WHERE id = ?",
                (written, experiment.name, study),
            )
            _update(db, runs)

    def delete(self, study: str) -> None:
        self._rows("DELETE FROM studies WHERE id = ?", study)

    def studies(self) -> list[StudySummary]:
        counts: dict[str, dict[Phase, int]] = defaultdict(dict)
        with self.transaction() as db:
            for study, phase, count in db.execute(
                "SELECT study, phase, count(*) FROM runs GROUP BY study, phase"
            ):
                counts[study][phase] = count
            rows = db.execute("SELECT id, name, created FROM studies ORDER BY rowid").fetchall()
        return [summarize(id, name, created, counts[id]) for id, name, created in rows]

    def find(self, key: str) -> str:
        """The id of the study with that id, or with a name that no other has."""
        query = "SELECT id FROM studies WHERE id = ?1 OR name = ?1"
        ids: list[str] = [id for (id,) in self._rows(query, key)]
        if not ids:
            raise NotFoundError(f"No study has the id or name {show(key)}.")
        if key not in ids and len(ids) > 1:
            some = ", ".join(["..."] * (len(ids) > 5) + ids[-5:])
            raise InputError(f"{len(ids)} studies are called {show(key)}. Use an id: {some}.")
        return key if key in ids else ids[0]

    def study(self, id: str) -> StudyStatus:
        with self.transaction() as db:
            name, created = self._of_study(db, id, "name, created")
            rows = db.execute("SELECT status FROM runs WHERE study = ? ORDER BY rowid", (id,))
            return study_status(id, name, created, [json.loads(status) for (status,) in rows])

    def experiment(self, study: str) -> Experiment:
        with self.transaction() as db:
            return Experiment.model_validate_json(*self._of_study(db, study, "experiment"))

    def champions(self, study: str) -> dict[str, NetworkDocument | None]:
        query = "SELECT id, champion FROM runs LEFT JOIN checkpoints ON run = id WHERE study = ?"
        return {id: json.loads(text or "null") for id, text in self._rows(query, study)}

    def scored_champions(self, study: str) -> dict[str, list[ScoredChampion]]:
        """Each run's stored champion, if it has one, with the fitness that was stored with it."""
        query = "SELECT id, status, champion FROM runs JOIN checkpoints ON run = id WHERE study = ?"
        return {
            id: [(json.loads(status)["best_fitness"], json.loads(champion))]
            for id, status, champion in self._rows(query, study)
        }

    def history(self, run: str) -> HistoryColumns:
        self._saved(run, "plan")
        query = f"SELECT {', '.join(HISTORY)} FROM history WHERE run = ? ORDER BY generation"
        rows = self._rows(query, run)
        return {name: [row[index] for row in rows] for index, name in enumerate(HISTORY)}

    def plan(self, run: str) -> Plan | None:
        text = self._saved(run, "plan")
        return Plan.model_validate_json(text) if text else None

    def state(self, run: str, digest: str | None = None) -> bytes | None:
        return self._saved(run, "state", digest)

    def population(self, run: str) -> Table | None:
        return population_in(self.state(run))

    def arrays(self, run: str, digest: str | None = None) -> dict[str, Array]:
        packed = self._saved(run, "arrays", digest)
        return unpack(packed) if packed else {}

    def _saved(self, run: str, column: str, digest: str | None = None) -> bytes | None:
        """With a `digest`, only from the checkpoint that has it."""
        query = f"SELECT CAST({column} AS BLOB), status FROM runs LEFT JOIN checkpoints ON run = id"
        rows = self._rows(f"{query} WHERE id = ?", run)
        if not rows:
            raise NotFoundError(f"No run has the id {show(run)}.")
        if digest and json.loads(rows[0][1])["digest"] != digest:
            raise OutdatedError(run)
        saved: bytes | None = rows[0][0]
        return saved


def _update(db: sqlite3.Connection, runs: Sequence[RunStatus]) -> None:
    db.executemany(
        "UPDATE runs SET phase = ?, status = ? WHERE id = ?",
        [(run["status"], json.dumps(run), run["id"]) for run in runs],
    )
