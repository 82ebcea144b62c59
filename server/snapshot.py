"""One study as it is stored at one moment, which nothing changes afterwards."""

import sqlite3
from pathlib import Path

from cladon.protocol.errors import InputError
from cladon.server.database import SCHEMA
from cladon.server.store import Store

_OF_STUDY = {
    "studies": "id = :study",
    "runs": "study = :study ORDER BY rowid",
    "checkpoints": "run IN (SELECT id FROM main.runs)",
    "history": "run IN (SELECT id FROM main.runs)",
}


class Snapshot(Store):
    """A private copy. SQLite keeps it in memory, or in a temporary file if it is large."""

    def __init__(self, folder: Path, key: str | None = None) -> None:
        """Of the study with that id or name, or else of the folder's latest."""
        super().__init__(folder)
        try:
            if key is None and not (studies := self.studies()):
                raise InputError(f"{folder} holds no study yet.")
            self.id = studies[-1]["id"] if key is None else self.find(key)
        finally:
            self.close()
        self._db = sqlite3.connect("", timeout=30, check_same_thread=False)
        self._db.executescript(SCHEMA)
        self._db.execute("ATTACH ? AS stored", (str(self.path),))
        with self.transaction() as db:
            for table, rows in _OF_STUDY.items():
                copy = f"INSERT INTO main.{table} SELECT * FROM stored.{table} WHERE {rows}"
                db.execute(copy, {"study": self.id})
            self._format = self._pragma("stored.user_version")
        self._db.execute("DETACH stored")
        self._migrate()

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self.close()
