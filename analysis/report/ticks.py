"""Tick labels that are exact and fit their figure, whatever the size of the numbers.

Call these once a panel is drawn. Widths are worked out from the labels' lengths, which is much
faster than letting matplotlib measure them.
"""

import itertools
import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cladon.analysis.wording import number_format

_CHARACTER = 0.08  # inches, a little more than the width of a digit
_Y_LABEL = 0.42  # inches, for the axis's own label and the gaps on either side of the ticks
_OVERHANG = 0.15  # inches, by which a label may pass the right end of its panel


def set_x_ticks(figure: Figure, axes: Axes, most: int) -> None:
    """Up to `most` intervals, and fewer where the labels would touch."""
    low, high = axes.get_xlim()
    inches = axes.get_position().width * figure.get_figwidth()
    for intervals in range(most, 0, -1):
        ticks = _ticks(low, high, intervals)
        width = _width(ticks)
        gaps = ((b - a) / (high - low) * inches - width for a, b in itertools.pairwise(ticks))
        if min(gaps, default=math.inf) > _CHARACTER:
            break
    if (high - max(ticks, default=low)) / (high - low) * inches + _OVERHANG < width / 2:
        high = low + (max(ticks) - low) * (inches / (inches + _OVERHANG - width / 2))
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(low, high)


def set_y_ticks(figure: Figure, panels: Sequence[Axes], margin: float) -> None:
    """Label the first panel. If that takes more than `margin` inches, narrow them all alike."""
    low, high = panels[0].get_ylim()
    ticks = _ticks(low, high, 8)
    panels[0].set_yticks(list(ticks), list(ticks.values()))
    panels[0].set_ylim(low, high)
    more = max(0, _width(ticks) + _Y_LABEL - margin) / figure.get_figwidth()
    for axes in panels:
        x, y, width, height = axes.get_position().bounds
        axes.set_position((x + more, y, width - more, height))


def _ticks(low: float, high: float, intervals: int) -> dict[float, str]:
    values = list(map(float, MaxNLocator(intervals, steps=[1, 2, 5, 10]).tick_values(low, high)))
    places = -math.floor(math.log10(1.1 * (values[1] - values[0])))
    values = [round(value, places) + 0.0 for value in values]
    values = [value for value in values if low <= value <= high]
    labels = list(map(number_format(targets=values), values))
    if not any("e" in label for label in labels):
        labels = [f"{value:,.{max(0, places)}f}" for value in values]
    return {
        v: label.replace("-", "\N{MINUS SIGN}") for v, label in zip(values, labels, strict=True)
    }


def _width(ticks: dict[float, str]) -> float:
    return _CHARACTER * max(map(len, ticks.values()), default=0)
