"""What the dashboard draws of a study, from the same analysis as its report."""

from typing import Any

import numpy as np

from cladon.analysis.caveats import caveats
from cladon.analysis.comparison import estimate
from cladon.analysis.curves import LONGEST_ON_A_LINEAR_AXIS, SOLVED, Curve, curves
from cladon.analysis.fronts import front_of, objective_names
from cladon.analysis.layout import drawing, size_in_words
from cladon.analysis.measures import measures
from cladon.analysis.palette import BETWEEN_MODULES, MODULE_COLORS
from cladon.analysis.records import DRAWN_TREATMENTS, Record, Records, Treatment
from cladon.analysis.wording import counted, number
from cladon.protocol.table import Array
from cladon.server.store import Store

_MOST_ERRORS = 3


class Viewer:
    """Keeps one study's runs from view to view, so that only those that changed are read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, Record] = {}
        self._portraits: dict[Record, dict[str, Any]] = {}

    def view(self, study: str) -> dict[str, Any]:
        records = Records(self._store.study(study), self._store, known=self._runs)
        drawn, measured = records.started[:DRAWN_TREATMENTS], measures(records)
        self._runs = records.runs
        self._portraits = {
            t.best_run: self._portraits.get(t.best_run) or _portrait(records, t) for t in drawn
        }
        errors = dict.fromkeys(r.status["error"] for r in self._runs.values() if r.status["error"])
        return {
            "id": study,
            "evaluations": sum(run.status["evaluations"] for run in self._runs.values()),
            "progress": _progress(list(self._runs.values())),
            "caveats": caveats(records) if records.started else [],
            "errors": list(errors)[:_MOST_ERRORS],
            "measures": [measure.label for measure in measured],
            "treatments": [
                {
                    "name": t.name,
                    "color": t.color,
                    "finished": f"{len(t.finished)}/{len(t.runs)}",
                    "progress": _progress(t.runs),
                    "figures": [[e.text, e.interval] for e in (estimate(m, t) for m in measured)],
                    "best": self._portraits.get(t.best_run) if t.started else None,
                }
                for t in records.treatments
            ],
            "logarithmic_after": LONGEST_ON_A_LINEAR_AXIS,
            "charts": [
                {
                    "label": quantity.label,
                    "spans": [0, 100] if quantity is SOLVED else [],
                    "curves": list(map(_curve, found[:DRAWN_TREATMENTS])),
                }
                for quantity, found in curves(records).items()
            ],
        }


def _progress(runs: list[Record]) -> float:
    return sum(run.status["progress"] for run in runs) / len(runs)


def _numbers(values: Array) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _curve(curve: Curve) -> dict[str, Any]:
    columns = ("generations", "median", "low", "high", "runs", "firm")
    return {"treatment": curve.treatment.index} | {c: _numbers(getattr(curve, c)) for c in columns}


def _portrait(records: Records, treatment: Treatment) -> dict[str, Any]:
    """Its best run's champion and Pareto front."""
    run, objectives = treatment.best_run, objective_names(treatment)
    champion, front = records.champions[run.id], front_of(run) if objectives else None
    age = counted(run.status["generations"], "generation")
    size = f", {size_in_words(champion)}" if champion else ""
    portrait: dict[str, Any] = {
        "fitness": run.fitness,
        "since": run.status["best_generation"],
        "about": f"Replicate {run.replicate}, after {age}: fitness {number(run.fitness)}{size}",
        "objectives": objectives,
        "front": front and {name: _numbers(part) for name, part in front._asdict().items()},
        "network": None,
    }
    if champion and (drawn := drawing(champion)):
        colors = [MODULE_COLORS[module % len(MODULE_COLORS)] for module in drawn.modules]
        links = zip(drawn.ends.tolist(), drawn.weights.tolist(), drawn.widths.tolist(), strict=True)
        portrait["network"] = {
            "nodes": [
                {"id": node["id"], "role": node["role"], "x": x, "y": y, "color": color}
                for node, (x, y), color in zip(
                    champion["nodes"], drawn.places.tolist(), colors, strict=True
                )
            ],
            "links": [
                [
                    a,
                    b,
                    weight > 0,
                    round(width, 2),
                    colors[a] if drawn.modules[a] == drawn.modules[b] else BETWEEN_MODULES,
                ]
                for (a, b), weight, width in links
            ],
        }
    return portrait
