"""A study's stored results, by treatment: what the report and the dashboard both start from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cladon.analysis.palette import treatment_color
from cladon.analysis.wording import number_format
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
        self.noisy = "assured_fitness" in status
        assured = status.get("assured_fitness", status["best_fitness"])
        self.assured_fitness = math.nan if assured is None else assured

    @cached_property
    def history(self) -> dict[str, Array]:
        columns = self.archive.history(self.id)
        return {name: np.array(values, float) for name, values in columns.items()}

    @cached_property
    def plan(self) -> Plan | None:
        return self.archive.plan(self.id)

    @cached_property
    def arrays(self) -> dict[str, Array]:
        return self.archive.arrays(self.id) if self.finished else {}

    @property
    def has_stored(self) -> bool:
        """A running run's status has a fitness before its first checkpoint."""
        return not math.isnan(self.fitness) and len(self.history["generation"]) > 0

    def reached(self, target: float) -> bool:
        """The rule of stop.fitness: a noisy run's lower bound counts, and not its mean."""
        return self.assured_fitness >= target

    def has_estimated_time(self, target: float) -> bool:
        """Whether `generation_reaching` is an estimate."""
        if not (self.noisy and self.reached(target)):
            return False
        return self.plan is None or self.plan.settings.stop.fitness != target

    def generation_reaching(self, target: float) -> float:
        """Infinity if it never has.

        A noisy run stops as soon as it is confirmed at its own stop.fitness. For another target,
        its history has the champions' means but not their lower bounds. Each bound is then taken
        to lie as far below its mean as the last one does.
        """
        if not self.reached(target):
            return math.inf
        generations, fitness = self.history["generation"], self.history["best_fitness"]
        if self.has_estimated_time(target):
            below = generations[self.assured_fitness + (fitness - self.fitness) < target]
            since_then = generations[generations > below.max(initial=-1)]
            return float(since_then.min(initial=self.status["generations"]))
        if self.noisy:
            return self.status["generations"]
        since = self.status["best_generation"] or 0
        if self.fitness == target:
            return since
        return float(generations[fitness >= target].min(initial=since))


@dataclass
class Treatment:
    name: str
    index: int
    color: str
    runs: list[Record]
    started: list[Record]  # those with a champion
    plan: Plan | None  # of one of those, with the study's present stop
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
    def stop_fitness(self) -> float | None:
        return self.plan.settings.stop.fitness if self.plan else None

    @property
    def generation_size(self) -> tuple[int, int]:
        """What sets the evaluations in a generation: the population, and any confirmations."""
        if self.plan and self.plan.task.noisy:
            return self.population, self.plan.settings.task.confirmations
        return self.population, 0

    def generations_to_solve(self, run: Record) -> float:
        """Infinity if the run never solved the task, and NaN if there is no target."""
        if self.target is None:
            return math.nan
        return run.generation_reaching(self.target)

    def evaluations_to_solve(self, run: Record) -> float:
        """The history's count, which includes a noisy run's repeated evaluations."""
        generation = self.generations_to_solve(run)
        if not math.isfinite(generation):
            return generation
        history, status = run.history, run.status
        # A steady-state run can find its champion after the row of that generation was recorded.
        if (history["best_fitness"][history["generation"] == generation] < self.target).any():
            generation += 1
        earlier = history["generation"] < status["generations"]
        generations = np.append(history["generation"][earlier], status["generations"])
        evaluations = np.append(history["evaluations"][earlier], status["evaluations"])
        return round(float(np.interp(generation, generations, evaluations)))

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
        self.drawn = self.started[:DRAWN_TREATMENTS]
        self.targets = sorted({t.target for t in self.started if t.target is not None})
        if solved_at is not None:
            self._refuse_above_stop(solved_at)
        self.baseline = next(
            (treatment for treatment in self.treatments if treatment.name == baseline),
            (self.started or self.treatments)[0],
        )

    def _refuse_above_stop(self, solved_at: float) -> None:
        stops = {t.name: t.stop_fitness for t in self.started if t.stop_fitness is not None}
        if stops and solved_at > (lowest := min(stops.values())):
            shown = number_format(targets=[solved_at, lowest])
            name = min(stops, key=stops.__getitem__)
            runs = f"The runs of {show(name)}" if len(self.treatments) > 1 else "The runs"
            raise InputError(
                f"The fitness that counts as solved, {shown(solved_at)}, is above stop.fitness."
                f" {runs} stop at {shown(lowest)}, before they can show whether they would reach"
                " it. Give at most that, or extend the study with a higher stop.fitness."
            )

    def _treatment(
        self, name: str, index: int, runs: list[Record], target: float | None
    ) -> Treatment:
        started = [run for run in runs if run.has_stored]
        plan = started[0].plan if started else None
        color = treatment_color(index, len(self.experiment.treatment_names))
        if plan is None:
            return Treatment(name, index, color, runs, [], None, target)
        # A run that an extension didn't restart still has the earlier stop in its plan.
        stop = self.experiment.settings(name, plan.task).stop
        plan = plan.model_copy(update={"settings": plan.settings.model_copy(update={"stop": stop})})
        if target is None:
            target = stop.fitness
        if target is None:
            target = _PERFECT_FITNESS.get(plan.settings.task.name)
        return Treatment(name, index, color, runs, started, plan, target)

    @cached_property
    def champions(self) -> dict[str, NetworkDocument | None]:
        return self.archive.champions(self.status["id"])

    @property
    def alike_in_size(self) -> bool:
        """Whether a generation is the same amount of work in every treatment."""
        return len({treatment.generation_size for treatment in self.started}) <= 1
