"""The coordinator and the worker as programs that run until they get a signal."""

from __future__ import annotations

import gc
import signal
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from cladon.protocol.errors import CladonError

if TYPE_CHECKING:
    from cladon.protocol.messages import Heartbeat
    from cladon.server.service import ServiceOptions
    from cladon.workers.supervisor import WorkerOptions

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(options: ServiceOptions, on_ready: Callable[[], None]) -> None:
    import asyncio

    from cladon.server.service import serving

    async def until_signalled() -> None:
        signalled = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        async with serving(options) as coordinator:
            # A full collection would walk every library's objects while requests wait.
            gc.freeze()
            gc.set_threshold(20_000)
            on_ready()
            await signalled.wait()
        if unsaved := coordinator.unsaved:
            more = f" The same goes for {len(unsaved) - 1:,} more." if len(unsaved) > 1 else ""
            raise CladonError(unsaved[0] + more)

    asyncio.run(until_signalled())


def work(
    options: WorkerOptions,
    *,
    on_loaded: Callable[[Heartbeat], None] = lambda _: None,
    on_joined: Callable[[], None] = lambda: None,
    also_stop_on: Iterable[int] = (),
) -> None:
    from cladon.workers.supervisor import Supervisor

    supervisor = Supervisor(options, on_loaded, on_joined)
    for number in (*STOP_SIGNALS, *also_stop_on):
        signal.signal(number, lambda *_: supervisor.stop())
    supervisor.work()
