"""Figures of how runs ended: each run's measures, the networks and the Pareto fronts."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladon.analysis.fronts import Front, objective_names
from cladon.analysis.measures import Measure
from cladon.analysis.network_figure import add_key, draw_network
from cladon.analysis.records import Record, Records, Treatment
from cladon.analysis.report.contents import Contents
from cladon.analysis.report.ticks import set_x_ticks, set_y_ticks
from cladon.analysis.wording import label, number_format

_WIDTH = 10.4  # inches
_LARGEST = 1e300  # a task's metric may be any float, and a longer axis would overflow


def _grid(
    count: int, columns: int, height: float, margins: tuple[float, float, float], foot: float = 0
) -> tuple[Figure, list[Axes]]:
    """`count` panels in rows of that height. `margins` are each one's left, bottom and top."""
    (left, bottom, top), width = margins, _WIDTH / columns
    across, rows = width * min(count, columns), math.ceil(count / columns)
    down = rows * height + foot
    figure, panels = Figure(figsize=(across, down)), []
    for row, column in (divmod(index, columns) for index in range(count)):
        x, y = column * width + left, down - (row + 1) * height + bottom
        size = (width - left - 0.15) / across, (height - bottom - top) / down
        panels.append(figure.add_axes((x / across, y / down, *size)))
    return figure, panels


def spread_figure(contents: Contents, measures: list[Measure]) -> Figure:
    """A dot for each run beside the median and its interval, or a bar for a share."""
    treatments = contents.drawn
    height = 0.75 + 0.3 * len(treatments)
    figure, panels = _grid(len(measures), 3, height, (1.15, 0.55, 0.1))
    rng = np.random.default_rng(0)
    for axes, measure in zip(panels, measures, strict=True):
        for row, treatment in enumerate(treatments):
            color, found = treatment.color, contents.estimates[treatment.name][measure.key]
            value, low, high = np.clip(found[:3], -_LARGEST, _LARGEST) * (
                100 if measure.is_share else 1
            )
            if measure.is_share:
                axes.barh(row, value, 0.62, color=color, alpha=0.55, linewidth=0)
            else:
                values = measure.values(treatment.counted, treatment).clip(-_LARGEST, _LARGEST)
                rows = row + rng.uniform(-0.27, 0.27, len(values))
                axes.plot(values, rows, "o", color=color, alpha=0.5, ms=3.2, mew=0)
            axes.plot([low, high], [row, row], color="black", linewidth=1.1)
            axes.plot(value, row, "|", color="black", ms=10, mew=1.6, clip_on=False)
        axes.set_yticks(range(len(treatments)), [label(t.name, 14) for t in treatments])
        axes.tick_params(axis="y", length=0)
        axes.set_ylim(len(treatments) - 0.4, -0.6)
        axes.set_xlabel(label(measure.label, 32) + (" (% of runs)" if measure.is_share else ""))
        axes.grid(axis="x")
        if measure.is_share:
            axes.set_xlim(0, 100)
        set_x_ticks(figure, axes, 5)
    return figure


def networks_figure(records: Records, shown: list[tuple[Treatment, Record]]) -> Figure:
    columns = 2 if len(shown) <= 2 or len(shown) == 4 else 3
    figure, panels = _grid(len(shown), columns, 8 / columns, (0.15, 0.02, 0.42), foot=0.3)
    qs = {run: run.status["statistics"].get("champion_q", math.nan) for _, run in shown}
    fitness = number_format((run.fitness for run in qs), targets=records.targets)
    q = number_format(qs.values())
    for axes, (treatment, run) in zip(panels, shown, strict=True):
        if champion := records.champions[run.id]:
            draw_network(champion, axes, 0.72 if columns == 2 else 0.55)
        figures = f"fitness {fitness(run.fitness)}, Q {q(qs[run])}"
        axes.set_title(f"{run_name(records, treatment, run)}\n{figures}", pad=0)
    add_key(figure)
    return figure


def run_name(records: Records, treatment: Treatment, run: Record) -> str:
    return f"{label(treatment.name)} #{run.replicate}" if len(records.runs) > 1 else "Champion"


def fronts_figure(records: Records, fronts: list[tuple[Treatment, list[Front]]]) -> Figure:
    """A panel for each objective of each treatment. Its first front is the one to stand out."""
    shown = [
        (treatment, own, column, name)
        for treatment, own in fronts
        for column, name in enumerate(objective_names(treatment), start=1)
    ]
    columns = 2 if len(shown) <= 2 or len(shown) == 4 else 3
    left = 0.75
    figure, panels = _grid(len(shown), columns, 1.1 + 4.5 / columns, (left, 0.55, 0.3))
    for axes, (treatment, (first, *others), column, name) in zip(panels, shown, strict=True):
        color, flat = treatment.color, first.leading.shape[1] == 2
        for other in others:
            style = "-" if flat and len(other.leading) > 1 else "."
            axes.plot(*other.leading[:, [0, column]].T, style, color="#c4c4c4", lw=0.6, ms=3)
        axes.plot(*first.trailing[:, [0, column]].T, "o", color=color, alpha=0.3, ms=2.5, mew=0)
        style = "o-" if flat else "o"
        axes.plot(
            *first.leading[:, [0, column]].T, style, color=color, ms=4.5, mec="white", mew=0.5
        )
        axes.set(xlabel="Fitness", ylabel=label(name, 30))
        axes.set_title(
            run_name(records, treatment, treatment.median_run) if len(records.runs) > 1 else ""
        )
        set_y_ticks(figure, [axes], left)
        set_x_ticks(figure, axes, 6)
    return figure
