"""Each treatment's figures at the end of its runs, and the tests between treatments."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from cladon.analysis import statistics
from cladon.analysis.measures import Measure
from cladon.analysis.records import Records, Treatment
from cladon.analysis.wording import number

EVERY_PAIR_UP_TO = 12  # treatments; with more, each is tested against the baseline alone


class Estimate(NamedTuple):
    """A median or a share, with its 95% interval where there are enough runs."""

    value: float
    low: float
    high: float
    runs: int
    is_share: bool

    @property
    def text(self) -> str:
        if self.is_share and self.runs:
            return f"{round(self.value * self.runs)}/{self.runs}"
        return number(self.value)

    @property
    def interval(self) -> str:
        if not math.isfinite(self.low):
            return ""
        if self.is_share:
            return f"{self.low:.0%} to {self.high:.0%}"
        return f"{number(self.low)} to {number(self.high)}"


class Comparison(NamedTuple):
    measure: Measure
    first: Treatment
    second: Treatment
    runs: tuple[int, int]
    effect: float
    p: float
    corrected: float  # by Holm's method, over this measure's pairs

    @property
    def significant(self) -> bool:
        return self.corrected < statistics.LEVEL


def estimate(measure: Measure, treatment: Treatment) -> Estimate:
    values = measure.values(treatment.counted, treatment)
    value, low, high = (float(part[0]) for part in statistics.median_band(values[:, None]))
    if measure.is_share and len(values):
        value = float(values.mean())
        if len(values) >= statistics.FEWEST_FOR_A_BAND:
            low, high = statistics.share_interval(int(values.sum()), len(values))
    return Estimate(value, low, high, len(values), measure.is_share)


def pairs(records: Records) -> list[tuple[Treatment, Treatment]]:
    """Those with two or more finished replicates in common. The baseline is always second."""
    others = [treatment for treatment in records.started if treatment is not records.baseline]
    found = [(other, records.baseline) for other in others]
    if len(records.treatments) <= EVERY_PAIR_UP_TO:
        found += [(second, first) for first, second in itertools.combinations(others, 2)]
    return [(first, second) for first, second in found if len(first.finished_with(second)) > 1]


def compare(measure: Measure, family: Sequence[tuple[Treatment, Treatment]]) -> list[Comparison]:
    test = statistics.fisher if measure.is_share else statistics.mann_whitney
    found = []
    for first, second in family:
        one = measure.values(first.finished_with(second), first)
        other = measure.values(second.finished_with(first), second)
        if min(len(one), len(other)) > 1:
            effect, p = test(one, other)
            found.append(Comparison(measure, first, second, (len(one), len(other)), effect, p, p))
    corrected = statistics.holm([comparison.p for comparison in found])
    return [c._replace(corrected=p) for c, p in zip(found, corrected, strict=True)]
