"""The actor that owns the store, so that the event loop never waits for a disk."""

import asyncio
import fcntl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import structlog

from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.server.database import BusyError
from cladon.server.store import Store

log = structlog.get_logger()

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


class Storekeeper:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = (folder / "lock").open("a")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"Another coordinator is using {folder}. Stop it, or use another state folder."
            ) from None
        except OSError as error:
            raise InputError(f"{folder} can't be a state folder: {error.strerror}.") from None
        try:
            self._store = Store(folder, create=True)
        except BaseException:
            self._lock.close()
            raise
        self._thread = ThreadPoolExecutor(1, "store")
        self._mailbox = asyncio.Semaphore(limits.STORE_REQUESTS)

    @property
    def unwritable(self) -> bool:
        return self._store.unwritable

    async def call(
        self,
        method: Callable[Concatenate[Store, Arguments], Answer],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        """Run a method of the store in its turn. When this returns, its changes are on disk."""
        async with self._mailbox:
            while True:
                try:
                    return await asyncio.wrap_future(
                        self._thread.submit(method, self._store, *args, **kwargs)
                    )
                except BusyError:
                    log.warning("waiting for a reader of the store", path=str(self._store.path))

    def close(self) -> None:
        self._thread.shutdown()
        self._store.close()
        self._lock.close()
