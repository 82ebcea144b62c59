"""The store's file: making it, checking its format, copying it, and what its errors mean."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cladon.protocol.errors import CladonError, InputError
from cladon.protocol.status import HISTORY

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
# A quota or a full network file system shows as one of the last three.
_UNWRITABLE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)


class UnwritableError(CladonError):
    """The disk took no write. What was stored before is whole."""


class BusyError(CladonError):
    """Another program has held the file for a long time."""


class Database:
    """Callers take turns: they needn't share a thread."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder.absolute() / FILENAME
        self.unwritable = False  # whether the last write failed
        if not create and not self.path.exists():
            raise InputError(f"{folder} isn't a state folder: it has no {FILENAME}.")
        with self._explained():
            if not self.path.exists():
                with _new_file(self.path) as new:
                    new.executescript(_SCHEMA)
            # The default rollback journal stays, because WAL fails on network file systems.
            self._db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
            self._db.execute("PRAGMA foreign_keys = ON")
            if self._pragma("application_id") != _APPLICATION:
                raise self._damaged("it is empty or isn't a Cladon store")
            if (version := self._pragma("user_version")) != FORMAT:
                raise InputError(
                    f"{self.path} has format {version}, and this release reads format {FORMAT}."
                    " Nothing was changed. Upgrade Cladon."
                )
            if create and self._pragma("quick_check(1)") != "ok":
                raise self._damaged("it fails SQLite's check")

    def _pragma(self, name: str) -> object:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        changes = self._db.total_changes
        with self._explained(), self._db:
            self._db.execute("BEGIN")
            yield self._db
        self.unwritable &= changes == self._db.total_changes

    def is_writable(self) -> bool:
        """After a write has failed, try one that changes nothing."""
        if self.unwritable:
            with suppress(UnwritableError):
                with self.transaction() as db:
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                self.unwritable = False
        return not self.unwritable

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
                raise BusyError(f"Another program holds {self.path}. Try again.") from None
            if code in _UNWRITABLE:
                self.unwritable = True
                raise UnwritableError(
                    f"{self.path} can't be written: {error}. Nothing stored is lost. Free some"
                    " space on its disk, or check its permissions."
                ) from None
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
