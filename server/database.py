"""The store's file: making it, checking its format, copying it, and what its errors mean."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from cladon.protocol import limits
from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.status import HISTORY
from cladon.server.migrations import MIGRATIONS

FILENAME = "cladon.sqlite"
FORMAT = 2
_APPLICATION = int.from_bytes(b"Clad")

SCHEMA = f"""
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
_NO_ROOM = "Free some space on its disk, or raise its quota."
_NO_RIGHT = "Check that it and its folder may be written, and that its disk has room."
# A quota or a full network file system shows as one of the last three.
_ADVICE = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_CANTOPEN: _NO_RIGHT,
    sqlite3.SQLITE_READONLY: _NO_RIGHT,
}


class StoreError(CladonError):
    """The store can't be used at the moment. What was stored before is whole."""


class UnwritableError(StoreError):
    """The disk took no write."""


class BusyError(StoreError):
    """Another program holds a lock on the file."""


class Database:
    """Callers take turns: they needn't share a thread."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        """Only with `create` is a store of an earlier format brought to the present one."""
        self.path = folder.absolute() / FILENAME
        self.unwritable = False  # whether the last write failed
        self.writes = 0  # transactions that changed something
        if not create and not os.path.exists(self.path):  # noqa: PTH110 - never raises
            raise InputError(f"{folder} isn't a state folder: it has no {FILENAME}.")
        with self._explained():
            if not self.path.exists():
                with _new_file(self.path) as new:
                    new.executescript(SCHEMA)
            # The default rollback journal stays, because WAL fails on network file systems.
            self._db = sqlite3.connect(self.path, check_same_thread=False)
            # A reader may have to wait for a coordinator that is writing a large checkpoint.
            self.wait_for_locks(limits.STORE_PATIENCE_SECONDS if create else 30)
            self._db.execute("PRAGMA foreign_keys = ON")
            if self._pragma("application_id") != _APPLICATION:
                raise self._damaged("it is empty or isn't a Cladon store")
            self._format = self._pragma("user_version")
            if self._format not in (*MIGRATIONS, FORMAT):
                raise InputError(
                    f"{self.path} has format {self._format}, and this release reads formats up to"
                    f" {FORMAT}. Nothing was changed. Upgrade Cladon."
                )
            if create and self._pragma("quick_check(1)") != "ok":
                raise self._damaged("it fails SQLite's check")
        if create:
            self._migrate()

    def _pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _migrate(self) -> None:
        """In one transaction, so that a crash or a full disk leaves the earlier format whole."""
        if self._format != FORMAT:
            with self.transaction() as db:
                for earlier in range(self._format, FORMAT):
                    db.execute(MIGRATIONS[earlier])
                db.execute(f"PRAGMA user_version = {FORMAT}")
            self._format = FORMAT

    def wait_for_locks(self, seconds: float) -> None:
        self._db.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        changes = self._db.total_changes
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            yield self._db
        if changes != self._db.total_changes:
            self.unwritable, self.writes = False, self.writes + 1

    def try_writing(self) -> None:
        """Make a write that changes nothing, to see whether the store takes any."""
        with self.transaction() as db:
            db.execute(f"PRAGMA user_version = {FORMAT}")
        self.unwritable, self.writes = False, self.writes + 1

    def back_up(self, folder: Path) -> None:
        """Copy one consistent moment into a new state folder, even while a coordinator writes."""
        target = folder / FILENAME
        if target.exists():
            raise InputError(f"{target} exists. Back up into a new folder.")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _new_file(target) as copy:
                self._db.backup(copy)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{self.path} can't be copied to {folder}: {error}.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise BusyError(
                    f"Another program has locked {self.path}, such as a database browser with an"
                    " open transaction. Close it, or end its transaction."
                ) from None
            if advice := _ADVICE.get(code):
                self.unwritable = True
                if hasattr(self, "_db") and not self.path.exists():
                    advice = "Its folder has been moved or deleted. Move it back."
                raise UnwritableError(f"{self.path} can't be written: {error}. {advice}") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(str(error)) from None
            raise

    def _damaged(self, why: str) -> InputError:
        return InputError(
            f"{self.path} is damaged: {why}. Nothing was changed. Restore it from a backup, or use"
            " another state folder."
        )


@contextmanager
def _new_file(path: Path) -> Iterator[sqlite3.Connection]:
    """A database that takes its name only once it is whole."""
    draft = path.with_name(f".new-{path.name}")
    try:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            yield db
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
