"""Which figures a report has, in order, with their captions."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from cladon.analysis.report.contents import Contents
from cladon.analysis.report.curve_figures import curve_figure
from cladon.analysis.report.final_figures import (
    fronts_figure,
    networks_figure,
    run_name,
    spread_figure,
)
from cladon.analysis.report.task_pictures import PICTURES

_MOST_METRICS = 12
_MOST_FRONTS = 50  # of one treatment


class Plate(NamedTuple):
    section: str
    name: str  # of its files, and so never a user's text
    caption: str
    figure: Figure


def plates(contents: Contents) -> Iterator[Plate]:
    if contents.drawn:
        for part in (_ends, _progress, _networks, _fronts, _task):
            yield from part(contents)


def _progress(contents: Contents) -> Iterator[Plate]:
    records, names = contents.records, {treatment.name for treatment in contents.drawn}
    for quantity, curves in contents.curves.items():
        if drawn := [curve for curve in curves if curve.treatment.name in names]:
            figure = curve_figure(records, quantity, drawn, contents.marks[quantity])
            yield Plate("progress", quantity.key, quantity.meaning, figure)


def _ends(contents: Contents) -> Iterator[Plate]:
    if len(contents.records.runs) > 1:
        metrics = [measure for measure in contents.measures if measure.key.startswith("metric:")]
        shown = [m for m in contents.measures if m not in metrics and "_to_solve" not in m.key]
        caption = "A dot is a run. The black marks are the median or share, and its 95% interval."
        if len(metrics) > _MOST_METRICS:
            caption += f" These are the first {_MOST_METRICS} of {len(metrics):,} metrics."
        figure = spread_figure(contents, shown + metrics[:_MOST_METRICS])
        yield Plate("ends", "final", caption, figure)


def _networks(contents: Contents) -> Iterator[Plate]:
    records = contents.records
    median, best = (
        [(t, t.median_run) for t in contents.drawn],
        [(t, t.best_run) for t in contents.drawn],
    )
    if all(len(treatment.started) == 1 for treatment in contents.drawn):
        yield Plate(
            "networks", "networks-best", "The best network.", networks_figure(records, best)
        )
        return
    for kind, shown in (("median", median), ("best", best)):
        caption = f"The champion of each treatment's {kind} run, by fitness and then by speed."
        yield Plate("networks", f"networks-{kind}", caption, networks_figure(records, shown))


def _fronts(contents: Contents) -> Iterator[Plate]:
    fronts = {name: list(own.values())[:_MOST_FRONTS] for name, own in contents.fronts.items()}
    if shown := [(t, fronts[t.name]) for t in contents.drawn if t.name in fronts]:
        caption = "The last population (faint) and its Pareto front. Every objective is maximised."
        if any(len(own) > 1 for _, own in shown):
            caption += " That is the median run. Other runs' fronts are in light grey."
        yield Plate("fronts", "fronts", caption, fronts_figure(contents.records, shown))


def _task(contents: Contents) -> Iterator[Plate]:
    records = contents.records
    for treatment in contents.drawn:
        draw = PICTURES.get(treatment.plan.settings.task.name) if treatment.plan else None
        run = max(treatment.finished, key=lambda run: run.fitness, default=None)
        if draw and run and run.arrays:
            for name, caption, figure in draw(run.arrays, run_name(records, treatment, run)):
                yield Plate("task", f"{name}-{treatment.index + 1}", caption, figure)
