"""Sharing workers between studies by worker time (start-time fair queueing)."""

from collections import Counter
from collections.abc import Iterable

from cladon.protocol import limits
from cladon.server.dispatch.order import Order


class Shares:
    def __init__(self) -> None:
        self._used: dict[str, float] = {}
        self._orders: Counter[str] = Counter()
        self._clock = 0.0  # the most that a study had used when it was last first in line

    def open(self, order: Order) -> None:
        self._orders[order.study] += 1
        self._used.setdefault(order.study, self._clock)

    def close(self, order: Order) -> None:
        self._orders[order.study] -= 1
        if not self._orders[order.study]:
            del self._orders[order.study], self._used[order.study]

    def wake(self, order: Order) -> None:
        """A study with nothing queued can't save up more than a moment's credit."""
        floor = self._clock - 2 * limits.BATCH_SECONDS
        self._used[order.study] = max(self._used[order.study], floor)

    def in_line(self, orders: Iterable[Order]) -> list[Order]:
        return sorted(orders, key=lambda order: (self._used[order.study], order.seconds))

    def is_owed(self, study: str, rival: Order) -> bool:
        return study in self._used and self._used[study] < self._used[rival.study]

    def serve(self, order: Order) -> None:
        self._clock = max(self._clock, self._used[order.study])

    def charge(self, order: Order, seconds: float) -> None:
        if order.open:
            order.seconds += seconds
            self._used[order.study] += seconds
