"""A worker's recent rate and load."""

import math
from dataclasses import dataclass

_MEMORY_SECONDS = 10


@dataclass(slots=True)
class Meter:
    """Sums in which the past fades, so that their ratios are averages over the last seconds."""

    last: tuple[float, int, float] | None = None
    elapsed: float = 0.0
    evaluations: float = 0.0
    seconds: float = 0.0

    def read(self, now: float, evaluations: int, busy_seconds: float) -> None:
        """Take the worker's totals so far."""
        if self.last:
            then, evaluations_then, seconds_then = self.last
            kept = math.exp((then - now) / _MEMORY_SECONDS)
            self.elapsed = self.elapsed * kept + now - then
            self.evaluations = self.evaluations * kept + evaluations - evaluations_then
            self.seconds = self.seconds * kept + busy_seconds - seconds_then
        self.last = now, evaluations, busy_seconds

    @property
    def rate(self) -> float:
        return self.evaluations / self.elapsed if self.elapsed else 0.0

    @property
    def busy(self) -> float:
        """The mean number of processes at work."""
        return self.seconds / self.elapsed if self.elapsed else 0.0
