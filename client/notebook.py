"""How a notebook shows results. Users' text is escaped."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from cladon.analysis.wording import number
from cladon.protocol.champion import NetworkDocument

if TYPE_CHECKING:
    from cladon.client.results import Run

_LISTED_RUNS = 30
_DRAWN_NEURONS = 500
_HEADINGS = ("Run", "Status", "Generations", "Evaluations", "Best fitness", "Metrics")


def as_html(title: str, runs: Sequence[Run], best: Run | None) -> str:
    """A table of the runs, the first failure, and the best run's progress and champion."""
    rows = [_row("th", _HEADINGS), *(_row("td", _cells(run)) for run in runs[:_LISTED_RUNS])]
    parts = [f"<b>{escape(title)}</b>", f"<table>{''.join(rows)}</table>"]
    if len(runs) > _LISTED_RUNS:
        parts.append(f"<p>and {len(runs) - _LISTED_RUNS:,} more runs</p>")
    if error := next((run.error for run in runs if run.error), None):
        parts.append(f"<pre>{escape(error)}</pre>")
    if best and best.champion and (png := picture(best.champion, best)):
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img alt="The best run\'s fitness and champion" src="{source}">')
    return f"<div>{''.join(parts)}</div>"


def picture(network: NetworkDocument, run: Run | None = None) -> bytes | None:
    if len(network["nodes"]) > _DRAWN_NEURONS:
        return None
    from matplotlib.figure import Figure

    from cladon.analysis.network_figure import draw_network

    figure = Figure(figsize=(9 if run else 4.5, 3.4), layout="constrained")
    if run:
        curves, history = figure.add_subplot(1, 2, 1), run.history
        for name in ("best", "median"):
            curves.plot(history["generation"], history[f"{name}_fitness"], label=name)
        curves.set(xlabel="generation", ylabel="fitness")
        curves.legend(frameon=False)
    draw_network(network, figure.add_subplot(1, 2, 2) if run else figure.add_subplot())
    figure.savefig(png := io.BytesIO(), format="png", dpi=90)
    return png.getvalue()


def _cells(run: Run) -> list[str]:
    return [
        f"{run.treatment} #{run.replicate}",
        run.waiting["message"] if run.waiting else run.status,
        f"{run.generations:,}",
        f"{run.evaluations:,}",
        "" if run.best_fitness is None else number(run.best_fitness),
        ", ".join(f"{name} {number(value)}" for name, value in run.metrics.items()),
    ]


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
