"""Everything that a report says, worked out once for the page, the figures and the sheets."""

from functools import cached_property

from cladon.analysis.caveats import caveats
from cladon.analysis.comparison import Comparison, Estimate, compare, estimates, pairs
from cladon.analysis.curves import Curve, Quantity, curves
from cladon.analysis.fronts import Front, front_of, objective_names
from cladon.analysis.marks import Mark, marks
from cladon.analysis.measures import measures
from cladon.analysis.records import Record, Records


class Contents:
    def __init__(self, records: Records) -> None:
        self.records, self.measures, self.pairs = records, measures(records), pairs(records)
        self.drawn, self.caveats = records.drawn, caveats(records)
        columns = {measure.key: estimates(measure, records) for measure in self.measures}
        self.estimates: dict[str, dict[str, Estimate]] = {
            treatment.name: {key: column[treatment.index] for key, column in columns.items()}
            for treatment in records.treatments
        }
        self.comparisons: dict[tuple[str, str, str], Comparison] = {
            (measure.key, found.first.name, found.second.name): found
            for measure in self.measures
            for found in compare(measure, self.pairs)
        }

    @cached_property
    def curves(self) -> dict[Quantity, list[Curve]]:
        return curves(self.records)

    @cached_property
    def marks(self) -> dict[Quantity, list[Mark]]:
        return {quantity: marks(self.records, own) for quantity, own in self.curves.items()}

    @cached_property
    def fronts(self) -> dict[str, dict[Record, Front]]:
        """For each treatment with objectives beside fitness, with its median run first."""
        found = {}
        for treatment in filter(objective_names, self.records.started):
            runs = dict.fromkeys([treatment.median_run, *treatment.counted])
            fronts = {run: front for run in runs if (front := front_of(run))}
            if treatment.median_run in fronts:
                found[treatment.name] = fronts
        return found
