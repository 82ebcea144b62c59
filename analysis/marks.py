"""Where along their curves the treatments differ from the baseline."""

from typing import NamedTuple

from cladon.analysis import statistics
from cladon.analysis.curves import Curve, evenly_apart
from cladon.analysis.records import Records, Treatment

_MARKS = 30


class Mark(NamedTuple):
    treatment: Treatment
    generation: float
    effect: float  # above a half where the treatment is higher than the baseline
    p: float
    corrected: float


def marks(records: Records, drawn: list[Curve]) -> list[Mark]:
    """Tests against the baseline along the curves, corrected within each generation."""
    base = next((curve for curve in drawn if curve.treatment is records.baseline), None)
    if base is None or not base.values.size:
        return []
    others = [
        (
            curve,
            curve.treatment.finished_with(base.treatment),
            base.treatment.finished_with(curve.treatment),
        )
        for curve in drawn
        if curve is not base
    ]
    found = []
    for generation in base.generations[
        evenly_apart(base.generations, base.generations[-1], _MARKS)
    ]:
        tests = []
        for curve, own, theirs in others:
            one, other = curve.at(generation, own), base.at(generation, theirs)
            if min(len(one), len(other)) > 1:
                tests.append((curve.treatment, statistics.mann_whitney(one, other)))
        corrected = statistics.holm([test.p for _, test in tests])
        found += [
            Mark(treatment, float(generation), *test, p)
            for (treatment, test), p in zip(tests, corrected, strict=True)
        ]
    return found
