"""How large a batch to send, from the speed at which a worker did the last ones."""

import math
from dataclasses import dataclass

from cladon.protocol import limits

_WORTH_A_MESSAGE = 0.001  # seconds of work
_LONG = 20  # times that
_GROWTH = 8


@dataclass(slots=True)
class Pace:
    rows: float = 0.0  # both are sums in which older batches fade
    seconds: float = 0.0
    most: float = math.inf  # lowered when a batch doesn't fit the worker's memory
    patience: int = 4  # batches that must then fit before larger ones are tried again
    fitted: int = 0

    def shrink(self, rows: int, chunk: int) -> None:
        """That many didn't fit. Less than a chunk would save nothing."""
        self.most = min(self.most, max(1, rows // 2 // chunk) * chunk)
        self.patience *= 2 if self.fitted else 1
        self.fitted = 0

    def observe(self, rows: int, seconds: float) -> None:
        self.rows, self.seconds = self.rows / 2 + rows, self.seconds / 2 + max(seconds, 1e-6)
        self.fitted += 1
        if not self.fitted % self.patience:  # the memory may have been short only for a moment
            self.most *= 2

    def estimate(self, rows: int) -> float:
        return rows * self.seconds / self.rows if self.rows else 0.0

    def batch_size(self, left: int, queued: int, processes: int, chunk: int = 1) -> int:
        """How many of a step's `left` rows to take, when `processes` share the `queued` ones.

        They come in whole chunks where they can, as part of one costs as much.
        """
        if not self.rows:
            return int(min(chunk, left, self.most))
        rate = self.rows / self.seconds
        smallest = rate * _WORTH_A_MESSAGE
        # Shares shrink as the queue does, so that the workers end a generation together.
        # A long share is halved, or else whoever took the first would be the last to finish.
        share = queued / processes
        if processes > 1 and share > _LONG * smallest:
            share /= 2
        size = max(math.ceil(share), smallest)
        if left - size < smallest:
            size = left
        # One quick evaluation says little about the next thousand.
        size = min(size, rate * limits.BATCH_SECONDS, self.rows * _GROWTH)
        return int(min(max(1, size // chunk) * chunk, left, self.most))
