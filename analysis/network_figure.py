"""A picture of a network, with one colour for each module."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cladon.analysis.layout import lay_out
from cladon.protocol.champion import NetworkDocument

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes change after them.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
_SHAPES = "osD^vph"
_BETWEEN_MODULES = "#8a8a8a"
_LABELLED = 24  # the most inputs or outputs that are named


def save_network_figure(network: NetworkDocument, path: Path, title: str) -> None:
    figure = Figure(figsize=(7, 5.6), layout="constrained")
    axes = figure.subplots()
    draw_network(network, axes)
    axes.set_title(title, parse_math=False)
    key = [
        Line2D([], [], color="#444444", label="positive weight"),
        Line2D([], [], color="#444444", linestyle=(0, (3, 2)), label="negative weight"),
        Line2D([], [], color=_BETWEEN_MODULES, alpha=0.6, label="between modules"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def draw_network(network: NetworkDocument, axes: Axes) -> None:
    nodes, links, places = network["nodes"], network["links"], lay_out(network)
    number = {node["id"]: index for index, node in enumerate(nodes)}
    modules = np.array([node["module"] for node in nodes])
    ends = np.array([(number[k["source"]], number[k["target"]]) for k in links], int).reshape(-1, 2)
    weights = np.array([link["weight"] for link in links])
    crowding = min(1, math.sqrt(80 / max(1, len(links))))
    axes.add_collection(
        LineCollection(
            list(places[ends]),
            colors=[
                COLORS[a % len(COLORS)] if a == b else _BETWEEN_MODULES for a, b in modules[ends]
            ],
            linewidths=(0.4 + 1.6 * abs(weights) / abs(weights).max(initial=1e-12)) * crowding,
            linestyles=["solid" if weight > 0 else (0, (3, 2)) for weight in weights] or "solid",
            alpha=0.7,
        )
    )
    for module in np.unique(modules).tolist():
        x, y = places[modules == module].T
        axes.scatter(
            x,
            y,
            s=min(330, 9000 / len(nodes)),
            color=COLORS[module % len(COLORS)],
            marker=_SHAPES[module // len(COLORS) % len(_SHAPES)],
            edgecolors="white",
            linewidths=1.5,
            zorder=2,
        )
    for role, shift in (("input", -0.065), ("output", 0.06)):
        named = [index for index, node in enumerate(nodes) if node["role"] == role]
        for index in named if len(named) <= _LABELLED else ():
            x, y = places[index]
            axes.text(x, y + shift, nodes[index]["id"], ha="center", va="center", parse_math=False)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.1, 1.1))
    axes.set_axis_off()
