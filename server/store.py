"""The store: one SQLite file in the state folder, with one writer."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cladon.protocol.champion import NetworkDocument
from cladon.protocol.codec import pack, unpack
from cladon.protocol.errors import InputError, NotFoundError
from cladon.protocol.experiment import Experiment
from cladon.protocol.plan import Plan
from cladon.protocol.schema import show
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

FILENAME = "cladon.sqlite"
FORMAT = 1
_APPLICATION = int.from_bytes(b"Clad")

_SCHEMA = f"""
BEGIN;
CREATE TABLE studies (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, created TEXT NOT NULL, experiment TEXT NOT NULL);
CREATE TABLE runs (
    id TEXT PRIMARY KEY, study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE,
    phase TEXT NOT NULL, status TEXT NOT NULL);
CREATE INDEX runs_of_study ON runs (study, phase);
CREATE TABLE checkpoints (
    run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    plan TEXT NOT NULL, champion TEXT NOT NULL, arrays BLOB NOT NULL, state BLOB NOT NULL);
CREATE TABLE history (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    generation INTEGER NOT NULL, {", ".join(HISTORY[1:])},
    PRIMARY KEY (run, generation)) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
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


class Store:
    """Each method is one transaction. Callers take turns: they needn't share a thread."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder.absolute() / FILENAME
        if not create and not self.path.exists():
            raise InputError(f"{folder} isn't a state folder: it has no {FILENAME}.")
        try:
            # The default rollback journal stays, because WAL fails on network file systems.
            self._db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            self._db.execute("PRAGMA foreign_keys = ON")
            self._check_format(create)
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path} can't be opened: {error}. Nothing was changed. Restore it from a"
                " backup, or use another state folder."
            ) from None

    def _check_format(self, create: bool) -> None:
        application, version, pages = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count")
        )
        if create and not pages and not self.path.stat().st_size:
            self._db.executescript(_SCHEMA)
        elif application != _APPLICATION:
            raise sqlite3.DatabaseError("it isn't a Cladon store")
        elif version != FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this release reads format {FORMAT}."
                " Nothing was changed. Upgrade Cladon."
            )

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._db:
            self._db.execute("BEGIN")
            yield self._db

    def add_study(self, study: StudyStatus, experiment: Experiment) -> None:
        written = experiment.model_dump_json(exclude_unset=True)
        with self._transaction() as db:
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
        with self._transaction() as db:
            db.executemany(
                "UPDATE runs SET phase = ?, status = ? WHERE id = ?",
                [(run["status"], json.dumps(run), run["id"]) for run in runs],
            )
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
                db.executemany(
                    _ADD_HISTORY,
                    [(run["id"], g, *map(row.get, HISTORY[1:])) for g, row in c.history.items()],
                )

    def studies(self) -> list[StudySummary]:
        counts: dict[str, dict[Phase, int]] = defaultdict(dict)
        with self._transaction() as db:
            for study, phase, count in db.execute(
                "SELECT study, phase, count(*) FROM runs GROUP BY study, phase"
            ):
                counts[study][phase] = count
            rows = db.execute("SELECT id, name, created FROM studies ORDER BY rowid").fetchall()
        return [summarize(id, name, created, counts[id]) for id, name, created in rows]

    def find(self, key: str) -> str:
        """The id of the study with that id, or with a name that no other has."""
        query = "SELECT id FROM studies WHERE id = ?1 OR name = ?1"
        ids: list[str] = [id for (id,) in self._db.execute(query, (key,))]
        if not ids:
            raise NotFoundError(f"No study has the id or name {show(key)}.")
        if key not in ids and len(ids) > 1:
            raise InputError(
                f"{len(ids)} studies are called {show(key)}. Use an id: {', '.join(ids[-5:])}."
            )
        return key if key in ids else ids[0]

    def study(self, id: str) -> StudyStatus:
        with self._transaction() as db:
            name, created = db.execute(
                "SELECT name, created FROM studies WHERE id = ?", (id,)
            ).fetchone()
            rows = db.execute("SELECT status FROM runs WHERE study = ? ORDER BY rowid", (id,))
            return study_status(id, name, created, [json.loads(status) for (status,) in rows])

    def experiment(self, study: str) -> Experiment:
        row = self._db.execute("SELECT experiment FROM studies WHERE id = ?", (study,)).fetchone()
        return Experiment.model_validate_json(row[0])

    def champions(self, study: str) -> dict[str, NetworkDocument | None]:
        query = "SELECT id, champion FROM runs LEFT JOIN checkpoints ON run = id WHERE study = ?"
        return {id: json.loads(text or "null") for id, text in self._db.execute(query, (study,))}

    def history(self, run: str) -> HistoryColumns:
        self._saved(run, "plan")
        query = f"SELECT {', '.join(HISTORY)} FROM history WHERE run = ? ORDER BY generation"
        rows = self._db.execute(query, (run,)).fetchall()
        return {name: [row[index] for row in rows] for index, name in enumerate(HISTORY)}

    def plan(self, run: str) -> Plan | None:
        text = self._saved(run, "plan")
        return Plan.model_validate_json(text) if text else None

    def state(self, run: str) -> bytes | None:
        return self._saved(run, "state")

    def population(self, run: str) -> Table | None:
        from cladon.server import checkpoint  # imports numba, which reading a status doesn't need

        state = self.state(run)
        return checkpoint.population(state) if state else None

    def arrays(self, run: str) -> dict[str, Array]:
        packed = self._saved(run, "arrays")
        return unpack(packed) if packed else {}

    def _saved(self, run: str, column: str) -> bytes | None:
        query = f"SELECT CAST({column} AS BLOB) FROM runs LEFT JOIN checkpoints ON run = id"
        row = self._db.execute(f"{query} WHERE id = ?", (run,)).fetchone()
        if row is None:
            raise NotFoundError(f"No run has the id {show(run)}.")
        saved: bytes | None = row[0]
        return saved
