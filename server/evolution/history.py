"""What a run records as it goes, at the same generations in every run."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cladon.protocol import limits
from cladon.protocol.objectives import BehavioralDiversity, ModularDiversity, UserModularity
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table, concatenate
from cladon.server.evolution.chance import Purpose, generator
from cladon.server.evolution.loop import Generation
from cladon.server.evolution.objectives.behavior import behavioral_diversity
from cladon.server.evolution.objectives.structure import modular_diversity, user_modularity
from cladon.server.evolution.pending import Pending
from cladon.server.evolution.retrospect import Retrospect, is_milestone


def is_recorded(generation: int) -> bool:
    """Every generation up to 1,000, every 10th up to 10,000, and so on."""
    return bool(generation % 10 ** max(0, len(str(generation)) - 3) == 0)


def is_sampled(generation: int) -> bool:
    """Every 10th generation up to 100, every 25th up to 1,000, every 100th to 10,000, and so on."""
    digits = len(str(generation))
    return bool(generation % (25 if digits == 3 else 10 ** max(1, digits - 2)) == 0)


@dataclass(slots=True)
class Samples:
    """The part of the history that a checkpoint holds: samples that are being measured."""

    waiting: list[Pending] = field(default_factory=list)  # the champion, then the sample
    rows: int = 0  # how many were ever sent, which makes their ids
    champions: Table | None = None  # of earlier generations, to be finalised with the last


class History:
    def __init__(
        self, plan: Plan, as_sent: Callable[[Table], Table], samples: Samples | None = None
    ) -> None:
        self._plan, self._as_sent = plan, as_sent
        self.samples = samples or Samples()
        self._unasked = list(self.samples.waiting)
        self.unsaved: dict[int, dict[str, float]] = {}  # by generation
        self._latest: dict[str, tuple[int, float]] = {}
        given = (o for o in plan.settings.objectives if isinstance(o, UserModularity))
        # The task's own modules come first, so that treatments are measured alike.
        self._reference = UserModularity() if plan.task.modules else next(given, None)

    @property
    def latest(self) -> dict[str, float]:
        return {name: value for name, (_, value) in self._latest.items()}

    def record(self, generation: Generation, seconds: float, *, last: bool = False) -> None:
        if not (last or is_recorded(generation.number)):
            return
        if self._plan.task.tracked and not last and is_milestone(generation.number):
            earlier, champion = self.samples.champions, self._dated_champion(generation)
            self.samples.champions = concatenate([earlier, champion] if earlier else [champion])
        fitness = generation.population["fitness"]
        valid = np.flatnonzero(~np.isnan(fitness))
        ordered = np.sort(fitness[valid])
        figures = {
            "evaluations": generation.evaluations,
            "seconds": seconds,
            "best_fitness": float(generation.champion["fitness"][0]),
        }
        if len(valid):
            middle = ordered[(len(valid) - 1) // 2] / 2 + ordered[len(valid) // 2] / 2
            figures["median_fitness"] = float(middle)
        self._note(generation.number, figures)
        if len(valid) and (last or is_sampled(generation.number)):
            rng = generator(self._plan.seed, Purpose.SAMPLE, generation.number)
            chosen = rng.permutation(valid)[: limits.STATISTICS_SAMPLE]
            sample = concatenate([generation.champion, generation.population.take(chosen)])
            self._sample(generation.number, sample)

    def retrospect(self, last: Generation) -> Retrospect:
        champion = self._dated_champion(last)
        return Retrospect(self.samples.champions, champion, self._plan.task.tracked)

    def _dated_champion(self, generation: Generation) -> Table:
        champion = self._as_sent(generation.champion)
        return champion.with_columns({"generation": np.array([generation.number])})

    def ask(self) -> list[Table]:
        """The genomes that a worker must measure."""
        unasked, self._unasked = self._unasked, []
        return [self._as_sent(sample.untold()) for sample in unasked]

    def tell(self, results: Table) -> None:
        waiting = self.samples.waiting
        for index, sample in enumerate(waiting):
            if sample.first_id <= results["id"][0] <= sample.rows["id"][-1]:
                sample.tell(results)
                if sample.complete:
                    del waiting[index]
                    if not sample.failed.any():
                        measured = sample.rows.with_columns(sample.results.columns)
                        self._summarize(int(measured["generation"][0]), measured)
                return

    def _sample(self, generation: int, sample: Table) -> None:
        if not self._plan.sampled:
            self._summarize(generation, sample)
            return
        ids = self.samples.rows + np.arange(len(sample))
        self.samples.rows += len(sample)
        rows = sample.with_columns({"id": ids, "generation": np.full(len(ids), generation)})
        pending = Pending.awaiting(rows, self._plan.sampled_columns)
        # A run's last sample replaces an earlier one of that generation, whichever returns first.
        for queue in (self.samples.waiting, self._unasked):
            queue[:] = [old for old in queue if old.rows["generation"][0] != generation]
            queue.append(pending)

    def _summarize(self, generation: int, measured: Table) -> None:
        plan, sample = self._plan, measured.slice(1, len(measured))
        rng = generator(plan.seed, Purpose.SAMPLE, generation)
        # The objectives count each individual's distance from itself, and the statistics don't.
        others = len(sample) / max(1, len(sample) - 1)
        figures = {
            "champion_q": measured["q"][0],
            "mean_q": sample["q"].mean(),
            "modular_diversity": others
            * modular_diversity(ModularDiversity(), plan, sample, rng).mean(),
        }
        if plan.task.has_behavior:
            distances = behavioral_diversity(BehavioralDiversity(), plan, sample, rng)
            figures["behavioral_diversity"] = others * distances.mean()
        if self._reference:
            distance = 1 - user_modularity(self._reference, plan, measured, rng)
            figures |= {"champion_distance": distance[0], "mean_distance": distance[1:].mean()}
        self._note(generation, {name: float(value) for name, value in figures.items()})

    def _note(self, generation: int, figures: dict[str, float]) -> None:
        self.unsaved.setdefault(generation, {}).update(figures)
        for name, value in figures.items():
            if name not in self._latest or self._latest[name][0] <= generation:
                self._latest[name] = generation, value
