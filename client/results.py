"""Studies and runs as users see them. Large parts are fetched when they are first read."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from cladon.client.archive import Archive, HeldArchive
from cladon.protocol.errors import CladonError, OutdatedError
from cladon.protocol.extras import require
from cladon.protocol.status import (
    UNFINISHED,
    Phase,
    RunStatus,
    StudyStatus,
    merit,
    study_status,
    waits_of,
)

if TYPE_CHECKING:
    import networkx

    from cladon.client.champion import Champion, ImageChampion
    from cladon.protocol.champion import NetworkDocument
    from cladon.protocol.experiment import Experiment, Settings
    from cladon.protocol.plan import Plan
    from cladon.protocol.table import Array, Table


class Run:
    """One replicate of one treatment, at one moment."""

    def __init__(
        self,
        status: RunStatus,
        study: str,
        archive: Archive,
        champion_of: Callable[[RunStatus], NetworkDocument | None] | None = None,
    ) -> None:
        """`champion_of` lets a study's runs share one reading of their champions."""
        self._status, self._study, self._archive = status, study, archive
        self._champion_of = champion_of or (lambda run: archive.champions(study)[run["id"]])
        self.id = status["id"]
        self.treatment = status["treatment"]
        self.replicate = status["replicate"]
        self.seed = status["seed"]
        self.task = status["task"]
        self.status: Phase = status["status"]
        self.waiting_for = status["waiting_for"]
        self.waiting = status.get("waiting")
        self.notes = status.get("notes", [])
        self.assured_fitness = status.get("assured_fitness")
        self.progress = status["progress"]
        self.generations = status["generations"]
        self.evaluations = status["evaluations"]
        self.failed_evaluations = status["failed_evaluations"]
        self.seconds = status["seconds"]
        self.best_fitness = status["best_fitness"]
        self.best_generation = status["best_generation"]
        self.statistics = status["statistics"]
        self.digest = status["digest"]
        self.reproducible = status["reproducible"]
        self.not_reproducible_because = status["not_reproducible_because"]
        self.platforms = status["platforms"]
        self.metrics = status["metrics"]
        self.error = status["error"]
        self.bad_input = status.get("bad_input", False)
        self.software = status.get("software")

    def __repr__(self) -> str:
        return (
            f"<Run {self.id} {self.treatment!r} replicate={self.replicate} {self.status}"
            f" generations={self.generations} best_fitness={self.best_fitness}>"
        )

    def __reduce__(self) -> tuple[object, ...]:
        held = HeldArchive(self._archive, self._study, {self.id: self.champion})
        return Run, (self._status, self._study, held)

    @cached_property
    def champion(self) -> NetworkDocument | None:
        """The network whose fitness is `best_fitness`, as JSON, if there is one."""
        return self._champion_of(self._status)

    @cached_property
    def network(self) -> Champion | ImageChampion:
        """The best network, to call on an array (..., inputs) or to `save`."""
        from cladon.client.champion import Champion, ImageChampion

        if self.champion is None:
            raise self._nothing_stored() if self.best_fitness is None else OutdatedError(self.id)
        if self.plan.task.layers:
            return ImageChampion(self.champion, lambda: self.arrays)
        return Champion.from_document(self.champion)

    @property
    def graph(self) -> networkx.DiGraph[str]:
        """The best network for networkx."""
        return self.network.to_networkx()

    @cached_property
    def history(self) -> dict[str, Array]:
        """Columns of equal length. Sampled statistics are NaN between their samples."""
        import numpy as np

        return {
            name: np.array(values, np.int64 if name in ("generation", "evaluations") else float)
            for name, values in self._archive.history(self.id).items()
        }

    @cached_property
    def population(self) -> Table:
        """Genomes, results and `scores`, a row for each individual."""
        population = self._archive.population(self.id)
        if population is None:
            raise self._nothing_stored()
        return population

    @cached_property
    def front(self) -> Table:
        """The rows of the population that no other dominates, the fittest first."""
        import moocore
        import numpy as np

        valid = np.flatnonzero(~np.isnan(self.population["fitness"]))
        scores = self.population["scores"][valid]
        # A constant column leaves dominance as it is, and moocore wants at least two.
        padded = np.column_stack([scores, np.zeros(len(scores))])
        front = valid[moocore.is_nondominated(padded, maximise=True, keep_weakly=True)]
        return self.population.take(front[np.argsort(-self.population["fitness"][front])])

    @property
    def front_scores(self) -> dict[str, Array]:
        """The front as columns: `fitness`, then each objective under its name."""
        names = ["fitness"]
        for index, objective in enumerate(self.settings.objectives):
            names.append(objective.name + (f"[{index}]" if objective.name in names else ""))
        return dict(zip(names, self.front["scores"].T, strict=True))

    @cached_property
    def front_networks(self) -> list[Champion | ImageChampion]:
        """The front's networks, in its order."""
        return [self._network_of(self.front.slice(row, row + 1)) for row in range(len(self.front))]

    def _network_of(self, genome: Table) -> Champion | ImageChampion:
        from cladon.client.champion import Champion, ImageChampion
        from cladon.networks.champions import champion_document

        document = champion_document(self.plan, genome)
        if not self.plan.task.layers:
            return Champion.from_document(document)
        if document == self.champion and self.arrays:
            return self.network
        return ImageChampion(document, partial(_image_weights, self.plan, genome))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """What the task recorded about the finished champion."""
        return self._archive.arrays(self.id)

    @cached_property
    def plan(self) -> Plan:
        plan = self._archive.plan(self.id)
        if plan is None:
            raise self._nothing_stored()
        return plan

    @property
    def settings(self) -> Settings:
        """The treatment's settings, with every default filled in."""
        return self.plan.settings

    def to_json(self) -> RunStatus:
        return self._status | {"champion": self.champion}

    def _repr_html_(self) -> str:
        from cladon.client.notebook import as_html

        return as_html(f"Run {self.id} of {self.task}", [self], self)

    def _nothing_stored(self) -> CladonError:
        why = f" {self.error}" if self.error else ""
        return CladonError(f"Run {self.id} has stored no generation: it is {self.status}.{why}")


class Study:
    """An experiment's runs: every treatment of the first replicate, then of the next."""

    def __init__(self, status: StudyStatus, archive: Archive) -> None:
        self.id, self.created = status["id"], status["created"]
        self.archive = archive
        self._runs: dict[str, Run] = {}
        self._update(status)

    def _update(self, status: StudyStatus) -> Self:
        self.status: Phase = status["status"]
        self.name, self.counts = status["name"], status["counts"]
        for run in status["runs"]:
            self._runs[run["id"]] = self._run(run)
        return self

    def _run(self, status: RunStatus) -> Run:
        return Run(status, self.id, self.archive, self._champion_of)

    def _champion_of(self, run: RunStatus) -> NetworkDocument | None:
        return self._champions[run["id"]]

    @cached_property
    def _champions(self) -> dict[str, NetworkDocument | None]:
        return self.archive.champions(self.id)

    def __reduce__(self) -> tuple[object, ...]:
        """A study on a coordinator unpickles as a stored one."""
        held = HeldArchive(self.archive, self.id, {run.id: run.champion for run in self.runs})
        return Study, (self.to_status(), held)

    def __repr__(self) -> str:
        return f"<Study {self.id} {self.name!r} {self.status} runs={len(self._runs)}>"

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def waiting(self) -> list[str]:
        """Why its runs wait, in sentences."""
        return [wait["message"] for wait in waits_of(run._status for run in self.runs)]

    @property
    def best(self) -> Run:
        """The run with the fittest champion, and the quickest to find it among equals."""
        return fittest(self.runs, self)

    @property
    def history(self) -> dict[str, Array]:
        """Every run's history, one after another, with `treatment` and `replicate` columns."""
        return histories(self.runs)

    @cached_property
    def experiment(self) -> Experiment:
        return self.archive.experiment(self.id)

    def to_status(self) -> StudyStatus:
        """What the HTTP API says of it."""
        return study_status(self.id, self.name, self.created, (run._status for run in self.runs))

    def to_json(self) -> dict[str, object]:
        """What `--json` prints."""
        return {"study": self.id, "runs": [run.to_json() for run in self.runs]}

    def _repr_html_(self) -> str:
        from cladon.client.notebook import as_html

        scored = any(run.best_fitness is not None for run in self.runs)
        title = f"{self.name} ({self.id}): {self.status}"
        return as_html(title, self.runs, self.best if scored else None)


def _image_weights(plan: Plan, genome: Table) -> dict[str, Array]:
    require("torch", "An image network", "mnist")
    weights: dict[str, Array] = pkgutil.resolve_name(plan.settings.task.image_weights)(plan, genome)
    return weights


def fittest(runs: Sequence[Run], study: Study) -> Run:
    scored = [run for run in runs if run.best_fitness is not None]
    if not scored:
        why = next((f" {run.error}" for run in runs if run.error), "")
        raise CladonError(f"Study {study.id} has no champion: it is {study.status}.{why}")
    return max(scored, key=lambda run: merit(run._status))


def histories(runs: Sequence[Run]) -> dict[str, Array]:
    import numpy as np

    lengths = [len(run.history["generation"]) for run in runs]
    return {
        "treatment": np.repeat([run.treatment for run in runs], lengths),
        "replicate": np.repeat([run.replicate for run in runs], lengths),
        **{name: np.concatenate([run.history[name] for run in runs]) for name in runs[0].history},
    }
