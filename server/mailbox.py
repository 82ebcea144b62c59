"""What the dispatcher has for one run."""

import asyncio
import contextlib

from cladon.protocol import limits
from cladon.protocol.errors import InputError
from cladon.server.dispatch.order import Answered, Blamed, Delivery, Unservable
from cladon.server.progress import RunFailedError

_TICK_SECONDS = 0.5  # how often a run that nothing wakes looks at the clock


class Mailbox:
    def __init__(self) -> None:
        # Each delivery settles at least one row that is in flight, so this never fills.
        self._queue: asyncio.Queue[Delivery] = asyncio.Queue(2 * limits.EVALUATIONS_IN_FLIGHT)
        self._woken = asyncio.Event()
        self._awaited = 0

    def hold_for(self, evaluations: int) -> None:
        """Don't wake the run for part of these: it can do nothing until it has them all."""
        self._awaited += evaluations

    def put(self, delivery: Delivery) -> None:
        self._queue.put_nowait(delivery)
        if self._awaited and not isinstance(delivery, Unservable) and delivery.kind == "evaluate":
            self._awaited -= len(delivery.rows if isinstance(delivery, Answered) else delivery.ids)
            if self._awaited:
                return
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    async def collect(self) -> list[Answered | Blamed]:
        """All the mail there is, waiting a tick at most."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TICK_SECONDS):
                await self._woken.wait()
        self._woken.clear()
        mail = []
        while not self._queue.empty():
            delivery = self._queue.get_nowait()
            if isinstance(delivery, Unservable):
                failure = InputError if delivery.bad_input else RunFailedError
                raise failure(f"No worker can run this task:\n{delivery.error}")
            mail.append(delivery)
        return mail
