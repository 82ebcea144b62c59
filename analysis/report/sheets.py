"""A report's numbers as CSV."""

from collections.abc import Iterator, Sequence

from cladon.analysis.fronts import objective_names
from cladon.analysis.report.contents import Contents
from cladon.analysis.spreadsheet import as_csv

Rows = Iterator[Sequence[object]]

_OF_A_RUN = ("id", "treatment", "replicate", "seed", "status", "generations", "evaluations")
_OF_A_RUN_TOO = ("failed_evaluations", "seconds", "best_generation", "digest", "error")


def sheets(contents: Contents) -> dict[str, bytes]:
    makers = (_runs, _treatments, _tests, _curves, _marks, _fronts)
    return {f"{make.__name__[1:]}.csv": as_csv(make(contents)) for make in makers}


def _runs(contents: Contents) -> Rows:
    yield *_OF_A_RUN, *(measure.key for measure in contents.measures), *_OF_A_RUN_TOO
    for treatment in contents.records.treatments:
        started = set(treatment.started)
        for run in treatment.runs:
            measured = [m.of(run, treatment) if run in started else None for m in contents.measures]
            yield *map(run.status.get, _OF_A_RUN), *measured, *map(run.status.get, _OF_A_RUN_TOO)


def _treatments(contents: Contents) -> Rows:
    yield "treatment", "measure", "statistic", "value", "low", "high", "runs"
    for name, estimates in contents.estimates.items():
        for key, found in estimates.items():
            yield name, key, "share" if found.is_share else "median", *found[:4]


def _tests(contents: Contents) -> Rows:
    yield "measure", "first", "second", "test", "runs_first", "runs_second", "a", "p", "p_holm"
    for names, found in contents.comparisons.items():
        test = "Fisher" if found.measure.is_share else "Mann-Whitney U"
        yield *names, test, *found.runs, found.effect, found.p, found.corrected


def _curves(contents: Contents) -> Rows:
    yield "quantity", "treatment", "generation", "value", "low", "high", "runs"
    for quantity, curves in contents.curves.items():
        for c in curves:
            for row in zip(c.generations, c.median, c.low, c.high, c.runs, strict=True):
                yield quantity.key, c.treatment.name, *row


def _marks(contents: Contents) -> Rows:
    yield "quantity", "treatment", "baseline", "generation", "a", "p", "p_holm"
    for quantity, marks in contents.marks.items():
        for mark in marks:
            yield quantity.key, mark.treatment.name, contents.records.baseline.name, *mark[1:]


def _fronts(contents: Contents) -> Rows:
    yield "treatment", "replicate", "point", "fitness", "objective", "value"
    for treatment in contents.records.started:
        for run, front in contents.fronts.get(treatment.name, {}).items():
            for point, (fitness, *values) in enumerate(front.leading.tolist()):
                for name, value in zip(objective_names(treatment), values, strict=True):
                    yield treatment.name, run.replicate, point, fitness, name, value
