"""What the dashboard draws of a study, from the same analysis as its report."""

from typing import Any

import numpy as np

from cladon.analysis.caveats import caveats
from cladon.analysis.comparison import estimates
from cladon.analysis.curves import LONGEST_ON_A_LINEAR_AXIS, SOLVED, Curve, curves
from cladon.analysis.fronts import front_of, objective_names
from cladon.analysis.layout import drawing, size_in_words
from cladon.analysis.measures import measures
from cladon.analysis.palette import BETWEEN_MODULES, MODULE_COLORS
from cladon.analysis.records import Record, Records, Treatment
from cladon.analysis.wording import counted, number_format
from cladon.protocol.status import StudyStatus, merit
from cladon.protocol.table import Array
from cladon.server.store import Store

_MOST_ERRORS = 3
_MOST_CHAMPIONS = 100  # each is sent with its network and front, so only the best treatments' are


class Viewer:
    """Keeps one study's runs from view to view, so that only those that changed are read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, Record] = {}
        self._portraits: dict[Record, dict[str, Any]] = {}
        self._latest: tuple[StudyStatus, dict[str, Any]] | None = None

    def view(self, study: str) -> dict[str, Any]:
        status = self._store.study(study)
        if self._latest is None or self._latest[0] != status:
            self._latest = status, self._view(Records(status, self._store, known=self._runs))
        return self._latest[1]

    def _champions(self, records: Records) -> dict[int, dict[str, Any]]:
        """By treatment's index, with a rank that is 0 for the best of all."""
        ranked = sorted(records.started, key=lambda t: merit(t.best_run.status), reverse=True)
        shown = {treatment.best_run: treatment for treatment in ranked[:_MOST_CHAMPIONS]}
        self._portraits = {
            run: self._portraits.get(run) or _portrait(records, t) for run, t in shown.items()
        }
        fitness = number_format((run.fitness for run in shown), targets=records.targets)
        return {
            treatment.index: self._portraits[run]
            | {"rank": rank, "about": _about(run, fitness(run.fitness))}
            for rank, (run, treatment) in enumerate(shown.items())
        }

    def _view(self, records: Records) -> dict[str, Any]:
        self._runs, measured, champions = records.runs, measures(records), self._champions(records)
        columns = [estimates(measure, records) for measure in measured]
        drawn = {treatment.index for treatment in records.drawn}
        errors = list(dict.fromkeys(filter(None, (r.status["error"] for r in self._runs.values()))))
        if more := len(errors[_MOST_ERRORS:]):
            errors[_MOST_ERRORS:] = [f"The report's runs.csv has {counted(more, 'other error')}."]
        return {
            "id": records.status["id"],
            "evaluations": sum(run.status["evaluations"] for run in self._runs.values()),
            "progress": _progress(list(self._runs.values())),
            "caveats": caveats(records) if records.started else [],
            "errors": errors,
            "measures": [measure.label for measure in measured],
            "treatments": [
                {
                    "name": t.name,
                    "color": t.color,
                    "finished": f"{len(t.finished)}/{len(t.runs)}",
                    "progress": _progress(t.runs),
                    "figures": [[c[t.index].text, c[t.index].interval] for c in columns],
                    "drawn": t.index in drawn,
                    "best": champions.get(t.index),
                }
                for t in records.treatments
            ],
            "logarithmic_after": LONGEST_ON_A_LINEAR_AXIS,
            "charts": [
                {
                    "label": quantity.label,
                    "spans": [0, 100] if quantity is SOLVED else [],
                    "targets": records.targets if quantity.column == "best_fitness" else [],
                    "curves": own,
                }
                for quantity, found in curves(records).items()
                if (own := [_curve(curve) for curve in found if curve.treatment.index in drawn])
            ],
        }


def _progress(runs: list[Record]) -> float:
    return sum(run.status["progress"] for run in runs) / len(runs)


def _numbers(values: Array) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _curve(curve: Curve) -> dict[str, Any]:
    columns = ("generations", "median", "low", "high", "runs", "firm")
    return {"treatment": curve.treatment.index} | {c: _numbers(getattr(curve, c)) for c in columns}


def _about(run: Record, fitness: str) -> str:
    age = counted(run.status["generations"], "generation")
    return f"Replicate {run.replicate}, after {age}: fitness {fitness}"


def _portrait(records: Records, treatment: Treatment) -> dict[str, Any]:
    """Its best run's champion and Pareto front."""
    run, objectives = treatment.best_run, objective_names(treatment)
    champion, front = records.champions[run.id], front_of(run) if objectives else None
    portrait: dict[str, Any] = {
        "size": size_in_words(champion) if champion else None,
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
