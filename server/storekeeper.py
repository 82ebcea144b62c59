"""The actor that owns the store, so that the event loop never waits for a disk."""

import asyncio
import fcntl
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Concatenate, ParamSpec, TypeVar

from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.server.database import BusyError
from cladon.server.store import Store

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

# SQLite waits for a lock on the store's one thread, where it would hold up every other call.
_ATTEMPT_SECONDS = 0.01
_BETWEEN_ATTEMPTS = 0.1
_LONGEST_FOLDER = 480  # bytes. SQLite takes 512 for the path of its journal


class Storekeeper:
    def __init__(self, folder: Path) -> None:
        with ExitStack() as stack:
            stack.enter_context(_lock(folder))
            self._store = Store(folder, create=True)
            stack.callback(self._store.close)
            self._held = stack.pop_all()
        self._store.wait_for_locks(_ATTEMPT_SECONDS)
        self._thread = ThreadPoolExecutor(1, "store")
        self._mailbox = asyncio.Semaphore(limits.STORE_REQUESTS)
        self._locked = False  # whether a call has given up since the last write

    @property
    def trouble(self) -> str | None:
        """What kept the last write from the disk, in a word or two."""
        return "locked" if self._locked else "unwritable" if self._store.unwritable else None

    async def call(
        self,
        method: Callable[Concatenate[Store, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        """Run a method of the store in its turn. When this returns, its changes are on disk."""
        deadline = time.monotonic() + limits.STORE_PATIENCE_SECONDS
        while True:
            writes = self._store.writes
            try:
                async with self._mailbox:
                    call = self._thread.submit(method, self._store, *args, **kwargs)
                    answer = await asyncio.wrap_future(call)
            except BusyError:
                if time.monotonic() > deadline:
                    self._locked = True
                    raise
                await asyncio.sleep(_BETWEEN_ATTEMPTS)
            else:
                self._locked &= writes == self._store.writes
                return answer

    def close(self) -> None:
        self._thread.shutdown()
        self._held.close()


def _lock(folder: Path) -> BinaryIO:
    """Make the folder if need be. It stays locked until the returned file is closed."""
    if (length := len(os.fsencode(os.path.realpath(folder)))) > _LONGEST_FOLDER:
        raise InputError(
            f"The state folder's whole path has {length:,} bytes, and SQLite allows"
            f" {_LONGEST_FOLDER}. Use a shorter one."
        )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            lock.close()
            raise
    except BlockingIOError:
        raise InputError(
            f"Another coordinator is using {folder}. Stop it, or use another state folder."
        ) from None
    except OSError as error:
        raise InputError(f"{folder} can't be a state folder: {error.strerror}.") from None
    return lock
