"""Running coroutines from blocking code, even where an event loop already runs, as in notebooks."""

import asyncio
import functools
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Iterator
from typing import TypeVar

Value = TypeVar("Value")


@functools.cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork leaves the thread behind."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="cladon-client", daemon=True).start()
    return loop


def finish(awaitable: Awaitable[Value]) -> Value:
    async def wait() -> Value:
        return await awaitable

    future = asyncio.run_coroutine_threadsafe(wait(), _loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def iterate(values: AsyncGenerator[Value]) -> Iterator[Value]:
    """If this is dropped early, the loop closes `values` when it is collected."""
    while True:
        try:
            yield finish(anext(values))
        except StopAsyncIteration:
            return
