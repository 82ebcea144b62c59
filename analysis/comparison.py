"""Each treatment's figures at the end of its runs, and the tests between treatments."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from cladon.analysis import statistics
from cladon.analysis.measures import Measure
from cladon.analysis.records import Records, Treatment
from cladon.analysis.wording import number_format, percent

EVERY_PAIR_UP_TO = 12  # treatments; with more, each is tested against the baseline alone


class Estimate(NamedTuple):
    """A median or a share, with its 95% interval where there are enough runs."""

    value: float
    low: float
    high: float
    runs: int
    is_share: bool
    text: str
    interval: str  # as text, and empty where there is none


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


def estimates(measure: Measure, records: Records) -> list[Estimate]:
    """One for each treatment, with enough digits to tell them from each other and the target."""
    samples = [measure.values(treatment.counted, treatment) for treatment in records.treatments]
    if measure.is_share:
        return [_share(int(sample.sum()), len(sample)) for sample in samples]
    bands = [[part.item() for part in statistics.median_band(one[:, None])] for one in samples]
    medians = [median for median, _, _ in bands]
    shown = number_format(medians, *bands, targets=records.targets if measure.is_fitness else ())
    found = []
    for (median, low, high), sample in zip(bands, samples, strict=True):
        interval = f"{shown(low)} to {shown(high)}" if math.isfinite(low) else ""
        found.append(Estimate(median, low, high, len(sample), False, shown(median), interval))
    return found


def _share(hits: int, runs: int) -> Estimate:
    value, text = (hits / runs, f"{hits}/{runs}") if runs else (math.nan, "-")
    if runs < statistics.FEWEST_FOR_A_BAND:
        return Estimate(value, math.nan, math.nan, runs, True, text, "")
    low, high = statistics.share_interval(hits, runs)
    return Estimate(value, low, high, runs, True, text, f"{percent(low)} to {percent(high)}")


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
