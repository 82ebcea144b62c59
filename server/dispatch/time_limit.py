"""How long one of a run's evaluations may take."""

import math
from dataclasses import dataclass

from cladon.protocol import limits

_LONGEST_TIMES = 10


@dataclass(slots=True)
class TimeLimit:
    """The experiment's own timeout, or else a default that follows the run's evaluations.

    The default is generous, as a good controller's episode can be 1,000 times the usual one.
    """

    own: float | None = None
    rows: int = 0
    total: float = 0.0
    longest: float = 0.0  # of any batch
    timeouts: int = 0

    def observe(self, rows: int, seconds: float) -> None:
        self.rows, self.total = self.rows + rows, self.total + seconds
        self.longest = max(self.longest, seconds)

    @property
    def seconds(self) -> float:
        if self.own:
            return self.own
        if not self.rows:
            steps = limits.FIRST_EVALUATION_SECONDS
            return steps[min(self.timeouts, len(steps) - 1)]
        usual = limits.USUAL_EVALUATIONS * self.total / self.rows
        least = limits.EVALUATION_SECONDS  # and a multiple of it, so that the limit seldom moves
        return least * max(1, math.ceil(max(usual, _LONGEST_TIMES * self.longest) / least))
