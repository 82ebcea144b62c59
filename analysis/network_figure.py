"""A picture of a network, with one colour for each module."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cladon.analysis.layout import drawing, size_in_words
from cladon.analysis.palette import BETWEEN_MODULES
from cladon.analysis.palette import MODULE_COLORS as COLORS
from cladon.analysis.style import house_style
from cladon.analysis.wording import label
from cladon.protocol.champion import NetworkDocument

_SHAPES = "osD^vph"  # they change once the colours run out
_LABELLED = 24  # the most inputs or outputs that are named
_DASHED = (0, (3, 2))


def save_network_figure(network: NetworkDocument, path: Path, title: str) -> None:
    with house_style({"font.size": 10}):
        figure = Figure(figsize=(7, 5.6))
        axes = figure.add_axes((0.02, 0.07, 0.96, 0.86))
        draw_network(network, axes)
        axes.set_title(label(title, 80))
        add_key(figure)
        figure.savefig(path, dpi=130)


def add_key(figure: Figure) -> None:
    key = [
        Line2D([], [], color="#444444", label="positive weight"),
        Line2D([], [], color="#444444", linestyle=_DASHED, label="negative weight"),
        Line2D([], [], color=BETWEEN_MODULES, alpha=0.6, label="between modules"),
    ]
    figure.legend(handles=key, loc="lower center", ncols=3)


def draw_network(network: NetworkDocument, axes: Axes, scale: float = 1) -> None:
    """A `scale` below 1 is for a small panel, which has no room for names."""
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.1, 1.1), xticks=[], yticks=[])
    axes.set_axis_off()
    if (drawn := drawing(network)) is None:
        axes.text(0.5, 0.5, f"Too large to draw:\n{size_in_words(network)}", ha="center")
        return
    nodes, (places, modules, ends, weights, widths) = network["nodes"], drawn
    for style, chosen in (("solid", weights > 0), (_DASHED, weights <= 0)):
        colors = [
            COLORS[a % len(COLORS)] if a == b else BETWEEN_MODULES for a, b in modules[ends[chosen]]
        ]
        lines = list(places[ends[chosen]])
        axes.add_collection(
            LineCollection(
                lines,
                colors=colors,
                linewidths=widths[chosen] * scale,
                linestyles=[style],
                alpha=0.7,
            )
        )
    for module in np.unique(modules).tolist():
        x, y = places[modules == module].T
        axes.scatter(
            x,
            y,
            s=min(330, 9000 / len(nodes)) * scale**2,
            color=COLORS[module % len(COLORS)],
            marker=_SHAPES[module // len(COLORS) % len(_SHAPES)],
            edgecolors="white",
            linewidths=1.5 * scale,
            zorder=2,
        )
    for role, shift in (("input", -0.065), ("output", 0.06)):
        named = [index for index, node in enumerate(nodes) if node["role"] == role]
        for index in named if len(named) <= _LABELLED and scale >= 1 else ():
            x, y = places[index]
            axes.text(x, y + shift, nodes[index]["id"], ha="center", va="center", parse_math=False)
