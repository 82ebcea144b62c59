"""Figures along the generations. Margins are fixed, which takes half the time of fitting them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from cladon.analysis import statistics
from cladon.analysis.curves import LONGEST_ON_A_LINEAR_AXIS, SOLVED, Curve, Quantity
from cladon.analysis.marks import Mark
from cladon.analysis.palette import treatment_marker
from cladon.analysis.records import Records, Treatment
from cladon.analysis.report.ticks import set_y_ticks
from cladon.analysis.wording import label

_WIDTH, _LEFT, _RIGHT, _BOTTOM, _GAP, _MAIN = 5.2, 0.85, 0.3, 0.48, 0.1, 2.3  # inches
_Y_LABEL = 0.25  # inches from the figure's left edge


def curve_figure(
    records: Records, quantity: Quantity, curves: list[Curve], marks: list[Mark]
) -> Figure:
    """Medians and bands, above a row of marks for each tested treatment and the runs remaining."""
    tested = [c.treatment for c in curves if any(m.treatment is c.treatment for m in marks)]
    thinning = any(curve.runs.min() < curve.runs.max() for curve in curves)
    heights = [0.06 + 0.115 * len(tested)] * bool(tested) + [0.42] * thinning
    last = max(curve.generations[-1] for curve in curves)
    figure, (axes, *strips) = _stack([c.treatment for c in curves], records, heights, last)
    axes.set_ylabel(label(quantity.label, 36))
    if quantity is SOLVED:
        axes.set_ylim(-2, 102)
    for order, curve in enumerate(curves):
        x, color = curve.generations, curve.treatment.color
        median, low, high = curve.median, curve.low, curve.high
        if not np.isnan(low).all():
            axes.fill_between(x, low, high, curve.firm, color=color, alpha=0.16, lw=0)
        if not curve.firm.all():
            axes.plot(x, median, color=color, linewidth=0.9, linestyle=":")
        line = _line(curve.treatment, records, order / len(curves), curve.firm.sum())
        axes.plot(x[curve.firm], median[curve.firm], **line)
        if not math.isnan(curve.control):
            axes.axhline(curve.control, color=color, linewidth=0.9, linestyle=(0, (5, 3)))
        if thinning:
            strips[-1].step(x, curve.runs, where="pre", color=color, linewidth=1)
    if thinning:
        most = max(len(curve.values) for curve in curves)
        strips[-1].set(ylabel="Runs", ylim=(0, 1.1 * most), yticks=[0, most])
    if tested:
        _draw_marks(strips[0], tested, marks, records.baseline)
    set_y_ticks(figure, [axes, *strips], _LEFT)
    return figure


def _line(treatment: Treatment, records: Records, phase: float, points: int) -> dict[str, Any]:
    """`phase` staggers the markers, so that curves that coincide can still be told apart."""
    marked = len(records.treatments) > 1 or points == 1
    return {
        "color": treatment.color,
        "linewidth": 1.4,
        "marker": treatment_marker(treatment.index) if marked else "",
        "markersize": 5.5,
        "markeredgecolor": "white",
        "markeredgewidth": 0.5,
        "markevery": (0.03 + 0.2 * phase, 0.2) if points > 10 else None,
    }


def _stack(
    treatments: Sequence[Treatment], records: Records, strips: list[float], last: float
) -> tuple[Figure, list[Axes]]:
    """A main panel under a legend, above strips of those heights with the same x axis."""
    names = [label(t.name) for t in treatments] if len(records.treatments) > 1 else []
    columns = max(1, min(len(names), int(58 / (6 + max(map(len, names), default=0)))))
    rows = math.ceil(len(names) / columns)
    height = 0.14 + 0.18 * rows + _MAIN + sum(strips) + _GAP * len(strips) + _BOTTOM
    figure, panels, top = Figure(figsize=(_WIDTH, height)), [], height - 0.14 - 0.18 * rows
    logarithmic = last > LONGEST_ON_A_LINEAR_AXIS
    for own in (_MAIN, *strips):
        box = (_LEFT / _WIDTH, (top - own) / height, 1 - (_LEFT + _RIGHT) / _WIDTH, own / height)
        panels.append(axes := figure.add_axes(box))
        top -= own + _GAP
        if logarithmic:
            axes.set_xscale("symlog", linthresh=10, linscale=0.5)
        axes.set_xlim(0 if logarithmic else -0.01 * last, 1.01 * max(1, last))
        axes.xaxis.set_major_locator(NullLocator())
        axes.yaxis.set_label_coords(
            _Y_LABEL / _WIDTH, (top + _GAP + own / 2) / height, figure.transFigure
        )
    if logarithmic:
        axes.set_xticks([0, *10 ** np.arange(1, int(math.log10(last)) + 1)])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.0f}"))
    axes.set_xlabel("Generation")
    panels[0].grid(axis="y")
    if names:
        handles = [Line2D([], [], **_line(t, records, 0, 2)) for t in treatments]
        figure.legend(
            handles,
            names,
            loc="upper center",
            ncols=math.ceil(len(names) / rows),
            borderaxespad=0.1,
        )
    return figure, panels


def _draw_marks(axes: Axes, tested: list[Treatment], marks: list[Mark], base: Treatment) -> None:
    for row, treatment in enumerate(tested):
        own = [m for m in marks if m.treatment is treatment and m.corrected < statistics.LEVEL]
        color = treatment.color
        axes.axhline(row, color=color, linewidth=0.5, alpha=0.35)
        for marker, face, higher in (("^", color, True), ("v", "white", False)):
            x = [mark.generation for mark in own if (mark.effect > 0.5) == higher]
            axes.plot(
                x, [row] * len(x), marker, color=color, mfc=face, ms=4, mew=0.8, clip_on=False
            )
    axes.set_ylim(len(tested) - 0.3, -0.7)
    axes.set_yticks(range(len(tested)), [label(t.name, 14) for t in tested], fontsize=6.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set_ylabel(f"vs {label(base.name, 10)}", fontsize=6.5, rotation=-90, va="bottom")
    axes.yaxis.set_label_coords(1.022, 0.5, axes.transAxes)
