"""The one (mu + lambda) loop behind every algorithm: `ask` for evaluations, `tell` results."""

import hashlib
import math
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cladon.protocol import limits
from cladon.protocol.plan import Plan
from cladon.protocol.table import Array, Table
from cladon.server.evolution.algorithms import ALGORITHMS
from cladon.server.evolution.chance import Purpose, generator
from cladon.server.evolution.pending import Pending
from cladon.server.evolution.seeding import first_genomes
from cladon.server.evolution.variation import variation

_HOPELESS_STREAK = 100


@dataclass(slots=True)
class State:
    """All that a checkpoint needs, as numbers and arrays."""

    population: Table | None = None
    champion: Table | None = None  # one row
    champion_since: int = 0  # the generation in which its fitness was first reached
    steps: list[Pending] = field(default_factory=list)  # in flight, oldest first
    bred: int = 0  # this and the rest count evaluations
    folded: int = 0
    failed: int = 0
    failed_in_a_row: int = 0

    # The rest is for noisy tasks alone.
    retrials: int = 0  # evaluations asked for beyond each individual's first
    retried: int = 0  # those of them that are folded in
    merit: Table | None = None  # `id` and `merit`, for the population
    entrants: Table | None = None  # of the heat or confirmation that is out
    confirmed: Array | None = None  # the champion's scores on seeds that had no say in its choice


class Generation(NamedTuple):
    number: int
    evaluations: int
    population: Table
    champion: Table


class Evolution:
    def __init__(self, plan: Plan, state: State | None = None) -> None:
        self.plan, self.state = plan, state or State()
        self._variation = variation(plan)
        self._algorithm = ALGORITHMS[plan.settings.algorithm.name](plan, self._variation)
        self._size = plan.settings.algorithm.population
        self._lag = plan.settings.algorithm.steps_in_flight
        self._unasked = [step for step in self.state.steps if not step.complete]
        self._untold = sum(int((~step.told).sum()) for step in self._unasked)
        self._founders: Table | None = None  # in place of a random first population
        self.budget = plan.settings.stop.budget(self._size)

    @property
    def genome_columns(self) -> tuple[str, ...]:
        return self._variation.columns

    def as_sent(self, individuals: Table) -> Table:
        """What a worker needs of them: ids, seeds and genomes."""
        return individuals.only(["id", "seed", *self.genome_columns])

    @property
    def generation(self) -> int:
        """The first population is generation 0, and each `population` results add one."""
        return max(0, self.state.folded // self._size - 1)

    @property
    def evaluations(self) -> int:
        return self.state.folded + self.state.retried

    @property
    def spent(self) -> float:
        """The share of the budget in generations or evaluations."""
        most = self.plan.settings.stop.evaluations or math.inf
        return max(self.state.folded / self.budget, self.evaluations / most)

    @property
    def best_fitness(self) -> float | None:
        champion = self.state.champion
        return None if champion is None else float(champion["fitness"][0])

    @property
    def assured_fitness(self) -> float | None:
        """What is held against stop.fitness."""
        return self.best_fitness

    @property
    def finished(self) -> bool:
        return self.solved or self.state.folded >= self.budget

    @property
    def solved(self) -> bool:
        target = self.plan.settings.stop.fitness
        if target is None:
            return False
        assured = self.assured_fitness
        return assured is not None and assured >= target

    @property
    def hopeless(self) -> bool:
        """Whether the whole first population failed, or a long streak since."""
        if self.state.champion is None:
            return self.state.population is not None
        return self.state.failed_in_a_row >= max(self._size, _HOPELESS_STREAK)

    def champion_trial(self) -> Table:
        """The champion with a seed, and the results that it had on that seed."""
        assert self.state.champion
        return self.state.champion

    def score_again(self) -> None:
        """Forget every score, and redo the latest generation with the population's genomes."""
        state = self.state
        if state.population is None:
            return
        count = len(state.population)
        genomes = state.population.only(self.genome_columns).take(np.arange(self._size) % count)
        done = self.generation * self._size
        self.state = State(bred=done, folded=done, failed=state.failed)
        self.state.retrials = self.state.retried = state.retried
        self._unasked, self._untold, self._founders = [], 0, genomes
        self._send(self._breed(self._size))

    def ask(self, processes: int = 1) -> list[Table]:
        """The evaluations not yet handed out, a table of id, seed and genome for each step.

        Only steady state without `lag` heeds `processes`: it breeds enough to keep that many busy.
        """
        self._breed_while_room(processes)
        unasked, self._unasked = self._unasked, []
        return [step.untold() for step in unasked]

    def tell(self, results: Table) -> list[Generation]:
        """Take results for one step, in any grouping and order. Returns the generations it ends."""
        if self.finished:
            return []  # a later stop would ask for them again
        steps = self.state.steps
        index = bisect_right(steps, results["id"][0], key=lambda step: step.first_id) - 1
        if index < 0 or results["id"][0] > steps[index].rows["id"][-1]:
            return []  # that step has been folded in already
        self._untold -= steps[index].tell(results)
        return self.fold(0 if self._lag or self.plan.task.noisy else index)

    def catch_up(self) -> list[Generation]:
        """After a restart, fold in what an earlier stop left complete."""
        if self._lag:
            self._breed_while_room(1)
        return self.fold()

    def fold(self, index: int = 0) -> list[Generation]:
        """Fold in complete steps from `index` on, up to the first that is still out."""
        steps, ended = self.state.steps, []
        while index < len(steps) and steps[index].complete and not (self.finished or self.hopeless):
            if self._fold(steps.pop(index)) and (generation := self.snapshot()):
                ended.append(generation)
            if self._lag:
                # At once, so that each step is bred from the same population whatever the timing.
                self._breed_while_room(1)
        return ended

    def snapshot(self) -> Generation | None:
        state = self.state
        if state.population is None or state.champion is None:
            return None
        return Generation(self.generation, self.evaluations, state.population, state.champion)

    def digest(self) -> str | None:
        """A hash of the population's ids, genomes and fitness."""
        if self.state.population is None:
            return None
        population = self.state.population.only(["id", "fitness", *self.genome_columns])
        digest = hashlib.sha256()
        for name, array in sorted((population.columns | population.offsets).items()):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _breed_while_room(self, processes: int) -> None:
        state, offspring = self.state, self.plan.settings.algorithm.offspring
        wanted = min(2 * processes * offspring, max(self._size, 2 * processes))
        wanted = min(wanted, limits.EVALUATIONS_IN_FLIGHT)
        while (count := self._next_count()) and not (self.finished or self.hopeless):
            if state.population is None:
                room = not state.steps
            else:
                room = len(state.steps) < self._lag if self._lag else self._untold < wanted
            if not room:
                return
            self._send(self._breed(count))

    def _next_count(self) -> int:
        """How many offspring the next step may have."""
        left = max(0, self.budget - self.state.bred)
        return int(min(self.plan.settings.algorithm.offspring, left))

    def _breed(self, count: int) -> Table:
        state = self.state
        rng = generator(self.plan.seed, Purpose.BREED, state.bred)
        if state.population is None:
            genomes = self._founders or first_genomes(self.plan, self._variation, rng)
        else:
            genomes = self._algorithm.breed(state.population, count, rng)
        ids = np.arange(state.bred, state.bred + len(genomes))
        state.bred += len(ids)
        return genomes.with_columns({"id": ids, "seed": rng.integers(0, 2**53, len(ids))})

    def _send(self, rows: Table) -> None:
        step = Pending.awaiting(rows, self.plan.result_columns)
        self.state.steps.append(step)
        self._unasked.append(step)
        self._untold += len(rows)

    def _fold(self, step: Pending) -> bool:
        """Returns whether that ends a generation."""
        before = self.state.folded // self._size
        self._crown(self._select(self.state.population, self._receive(step)))
        return self.state.folded // self._size > before

    def _receive(self, step: Pending) -> Table:
        step.results["fitness"][step.failed] = np.nan
        self.state.failed += int(np.count_nonzero(step.failed))
        return step.rows.with_columns(step.results.columns)

    def _select(self, population: Table | None, offspring: Table) -> Table:
        state, count = self.state, len(offspring)
        rng = generator(self.plan.seed, Purpose.SELECT, int(offspring["id"][0]))
        state.population = self._algorithm.select(population, offspring, rng)
        state.folded += count
        all_failed = np.isnan(offspring["fitness"]).all()
        state.failed_in_a_row = state.failed_in_a_row + count if all_failed else 0
        return state.population

    def _crown(self, population: Table) -> None:
        """The champion is the best by fitness, then by the second objective."""
        scores, record = population["scores"], self.best_fitness
        best = scores[:, 0].max()
        if best == -np.inf or (record is not None and best < record):
            return
        tied = np.flatnonzero(scores[:, 0] == best)
        second = scores[tied, min(1, scores.shape[1] - 1)]
        row = int(tied[second.argmax()])
        self.state.champion = population.slice(row, row + 1)
        if best != record:
            self.state.champion_since = self.generation
