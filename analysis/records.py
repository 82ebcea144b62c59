"""A study's stored results, by treatment: what the report and the dashboard both start from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cladon.analysis.palette import treatment_color
from cladon.protocol.archive import Archive
from cladon.protocol.champion import NetworkDocument
from cladon.protocol.errors import InputError, show, suggest
from cladon.protocol.plan import Plan
from cladon.protocol.status import RunStatus, StudyStatus, merit
from cladon.protocol.table import Array

DRAWN_TREATMENTS = 24  # more can't be told apart in a figure
_PERFECT_FITNESS = {"retina": 1.0}


class Record:
    """One run as of its last checkpoint. Its parts are read when they are first needed."""

    def __init__(self, status: RunStatus, archive: Archive) -> None:
        self.status, self.archive = status, archive
        self.id, self.replicate = status["id"], status["replicate"]
        self.finished = status["status"] == "finished"
        self.fitness = math.nan if status["best_fitness"] is None else status["best_fitness"]

    @cached_property
    def history(self) -> dict[str, Array]:
        columns = self.archive.history(self.id)
        return {name: np.array(values, float) for name, values in columns.items()}

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return self.archive.arrays(self.id) if self.finished else {}

    @property
    def has_stored(self) -> bool:
        """A running run's status has a fitness before its first checkpoint."""
        return not math.isnan(self.fitness) and len(self.history["generation"]) > 0

    def generation_reaching(self, target: float) -> float:
        """Infinity if it never has."""
        if not self.fitness >= target:
            return math.inf
        since = self.status["best_generation"] or 0
        if self.fitness == target:
            return since
        reached = self.history["generation"][self.history["best_fitness"] >= target]
        return float(reached.min(initial=since))


@dataclass
class Treatment:
    name: str
    index: int
    color: str
    runs: list[Record]
    started: list[Record]  # those with a champion
    plan: Plan | None  # of one of those
    target: float | None  # the fitness that counts as solved

    @cached_property
    def finished(self) -> list[Record]:
        return [run for run in self.started if run.finished]

    @property
    def counted(self) -> list[Record]:
        """The runs that describe it: the finished ones or, while it has none, all that started."""
        return self.finished or self.started

    @property
    def population(self) -> int:
        return self.plan.settings.algorithm.population if self.plan else 0

    @property
    def median_run(self) -> Record:
        """The worse of the middle two in an even number."""
        return sorted(self.counted, key=lambda run: merit(run.status))[(len(self.counted) - 1) // 2]

    @property
    def best_run(self) -> Record:
        return max(self.started, key=lambda run: merit(run.status))

    def finished_with(self, other: "Treatment") -> list[Record]:
        """Its runs of the replicates that both have finished.

        Under a stop by fitness the good runs finish first. Taking the same replicates from both
        sides keeps that from favouring either.
        """
        replicates = {run.replicate for run in other.finished}
        return [run for run in self.finished if run.replicate in replicates]


class Records:
    def __init__(
        self,
        status: StudyStatus,
        archive: Archive,
        *,
        baseline: str | None = None,
        solved_at: float | None = None,
        known: Mapping[str, Record] | None = None,
    ) -> None:
        """`known` are the runs of an earlier reading, which are kept where nothing has changed."""
        if solved_at is not None and not math.isfinite(solved_at):
            raise InputError(f"The fitness that counts as solved must be finite, not {solved_at}.")
        self.status, self.archive = status, archive
        self.experiment = archive.experiment(status["id"])
        self.runs: dict[str, Record] = {}
        grouped: dict[str, list[Record]] = {}
        for run in status["runs"]:
            old = (known or {}).get(run["id"])
            self.runs[run["id"]] = old if old and old.status == run else Record(run, archive)
            grouped.setdefault(run["treatment"], []).append(self.runs[run["id"]])
        if baseline is not None and baseline not in grouped:
            raise InputError(
                f"No treatment is called {show(baseline)}. {suggest(baseline, grouped)}"
            )
        self.treatments = [
            self._treatment(name, index, runs, solved_at)
            for index, (name, runs) in enumerate(grouped.items())
        ]
        self.started = [treatment for treatment in self.treatments if treatment.started]
        self.baseline = next(
            (treatment for treatment in self.treatments if treatment.name == baseline),
            (self.started or self.treatments)[0],
        )

    def _treatment(
        self, name: str, index: int, runs: list[Record], target: float | None
    ) -> Treatment:
        started = [run for run in runs if run.has_stored]
        furthest = max(started, key=lambda run: run.status["evaluations"], default=None)
        plan = self.archive.plan(furthest.id) if furthest else None  # its stop is the latest
        color = treatment_color(index, len(self.experiment.treatment_names))
        if plan is None:
            return Treatment(name, index, color, runs, [], None, target)
        if target is None:
            target = plan.settings.stop.fitness
        if target is None:
            target = _PERFECT_FITNESS.get(plan.settings.task.name)
        return Treatment(name, index, color, runs, started, plan, target)

    @cached_property
    def champions(self) -> dict[str, NetworkDocument | None]:
        return self.archive.champions(self.status["id"])

    @property
    def alike_in_size(self) -> bool:
        """Whether a generation is the same amount of work in every treatment."""
        return len({treatment.population for treatment in self.started}) <= 1
