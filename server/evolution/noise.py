"""The loop for a noisy task, in which luck doesn't last.

Each generation has one fresh seed. Its offspring are scored on it, and so are the survivors again,
with its first step. A generation's steps fold in order, and the next waits for them all, so that
scores from different seeds never meet in selection.

The champion comes from a contest between generations. In a heat, the champion and the individuals
of most merit share fresh seeds. The winner is then confirmed on others, which had no say in its
choice, so their mean isn't flattered by it. Contests leave the population as it would be without
them.

Rows that are sent have evaluation ids, and name their individual in the column `subject`.
"""

import math

import numpy as np

from cladon.protocol.table import Array, Table, concatenate
from cladon.server.evolution.chance import Purpose, generator
from cladon.server.evolution.loop import Evolution
from cladon.server.evolution.pending import Pending
from cladon.server.evolution.ranks import middle_ranks

CONTEST_EVERY = 5  # generations; also in the last, and whenever stop.fitness is in sight
ENTRANTS = 4
STANDARD_ERRORS = 3  # by which a confirmed mean must clear stop.fitness
_KEPT_SCORES = 10_000
_HOPELESS_GENERATIONS = 3  # one bad seed can fail a whole generation


class NoisyEvolution(Evolution):
    _confirming_trial: Table | None = None  # one of the champion's, if confirmed since the start

    def champion_trial(self) -> Table:
        """A checkpoint holds no trial of the champion, so its fitness is NaN after a restart."""
        unknown = {"fitness": np.full(1, np.nan)}
        return self._confirming_trial or super().champion_trial().with_columns(unknown)

    @property
    def finished(self) -> bool:
        return self.solved or not (self.state.steps or self._next_count())

    @property
    def hopeless(self) -> bool:
        state = self.state
        if state.champion is None:
            return state.population is not None and state.entrants is None
        return state.failed_in_a_row >= _HOPELESS_GENERATIONS * max(self._size, 100)

    @property
    def _target(self) -> float:
        target = self.plan.settings.stop.fitness
        return math.inf if target is None else target

    @property
    def assured_fitness(self) -> float | None:
        scores = self.state.confirmed
        if scores is None or 2 * len(scores) < self.plan.settings.task.confirmations:
            return None
        return float(max(scores.min(), scores.mean() - STANDARD_ERRORS * _standard_error(scores)))

    def _next_count(self) -> int:
        """Within this generation, and leaving enough of stop.evaluations for a contest."""
        state, settings = self.state, self.plan.settings
        done = state.bred % self._size
        if state.entrants is not None or (state.steps and not done):
            return 0
        left = (settings.stop.evaluations or math.inf) - state.bred - state.retrials
        left -= settings.task.contest + (self._size if state.bred and not done else 0)
        return int(max(0, min(super()._next_count(), self._size - done, left)))

    def _breed(self, count: int) -> Table:
        state = self.state
        generation, done = divmod(state.bred, self._size)
        first_id = state.bred + state.retrials
        rows = super()._breed(count)
        if state.population is not None and not done:
            survivors = state.population.take(_valid(state.population))
            state.retrials += len(survivors)
            rows = concatenate([rows, survivors])
        seed = generator(self.plan.seed, Purpose.TRIAL, generation).integers(0, 2**53)
        return self._trials(rows, first_id, np.full(len(rows), seed))

    def _trials(self, individuals: Table, first_id: int, seeds: Array) -> Table:
        ids = first_id + np.arange(len(individuals))
        columns = {"id": ids, "seed": seeds, "subject": individuals["id"]}
        return individuals.only(self.genome_columns).with_columns(columns)

    def _fold(self, step: Pending) -> bool:
        state, trials = self.state, self._receive(step)
        if (entrants := state.entrants) is not None:
            state.entrants = None
            state.retried += len(trials)
            scores = trials["fitness"].reshape(len(entrants), -1)
            if len(entrants) > 1:
                self._judge_heat(entrants, scores)
            else:
                self._confirm(entrants, trials)
            return state.entrants is None and not state.folded % self._size

        names = [name for name in trials.columns if name != "subject"]
        scored = trials.with_columns({"id": trials["subject"]}).only(names)
        new = int(np.count_nonzero(scored["id"] >= state.folded))
        state.retried += len(scored) - new
        population = state.population
        # A seed on which everyone fails says nothing about any of them.
        if population is not None and new < len(scored) and not step.failed.all():
            population = self._rescored(population, scored.slice(new, len(scored)))
        population = self._select(population, scored.slice(0, new))
        if not state.folded % self._size or self.finished:
            self._hold_contest(population)
        return state.entrants is None and not state.folded % self._size

    def _rescored(self, population: Table, again: Table) -> Table | None:
        if not len(_valid(again)):
            return None
        rows, columns = _valid(population), {}
        for name in ("seed", *self.plan.result_columns):
            columns[name] = population[name].copy()
            columns[name][rows] = again[name]
        columns["scores"] = population["scores"].copy()
        columns["scores"][:, 0] = np.nan_to_num(columns["fitness"], nan=-np.inf)
        return population.with_columns(columns)

    def _hold_contest(self, population: Table) -> None:
        state, candidates = self.state, population.take(_valid(population))
        merit = self._update_merit(candidates)
        in_sight = candidates["fitness"] >= self._target
        if not len(candidates) or not (self._contest_is_due or in_sight.any()):
            return
        best = np.lexsort((-merit, ~in_sight))
        if state.champion is None:
            self._enter(candidates.take(best[:ENTRANTS]))
            return
        best = best[candidates["id"][best] != state.champion["id"][0]]
        self._enter(concatenate([state.champion, candidates.take(best[: ENTRANTS - 1])]))

    @property
    def _contest_is_due(self) -> bool:
        on_schedule = self.generation % CONTEST_EVERY == 0
        return on_schedule or self.finished or self.state.champion is None

    def _update_merit(self, candidates: Table) -> Array:
        """A fading mean of each one's place in its generations, from 0 to 1. It starts at 0.5."""
        place = middle_ranks(candidates["fitness"]) / len(candidates)
        merit = np.full(len(candidates), 0.5)
        if (old := self.state.merit) is not None:
            _, now, then = np.intersect1d(candidates["id"], old["id"], return_indices=True)
            merit[now] = old["merit"][then]
        merit += (place - merit) / 3
        self.state.merit = Table({"id": candidates["id"], "merit": merit})
        return merit

    def _enter(self, entrants: Table) -> None:
        """A heat for several, or a confirmation for one. A heat costs half as much."""
        state, each = self.state, self.plan.settings.task.confirmations
        if len(entrants) > 1:
            each //= 2 * len(entrants)
        first_id = state.bred + state.retrials
        seeds = generator(self.plan.seed, Purpose.CONTEST, first_id).integers(0, 2**53, each)
        repeated = entrants.take(np.arange(len(entrants)).repeat(each))
        state.entrants = entrants
        state.retrials += len(repeated)
        self._send(self._trials(repeated, first_id, np.tile(seeds, len(entrants))))

    def _judge_heat(self, entrants: Table, scores: Array) -> None:
        sound = (~np.isnan(scores)).sum(axis=1)
        means = np.nansum(scores, axis=1) / np.maximum(1, sound)
        order = np.lexsort((-means, -sound))
        winner, second = order[:2].tolist()
        # Where both reach the target, the champion is known not to have been confirmed at it.
        level = (means[winner], sound[winner]) == (means[second], sound[second])
        if level and means[winner] >= self._target and self._is_champion(entrants, winner):
            winner = second
        changes = not self._is_champion(entrants, winner)
        if means[winner] >= self._target or (changes and self._contest_is_due):
            self._enter(entrants.slice(winner, winner + 1))

    def _is_champion(self, individuals: Table, row: int) -> bool:
        champion = self.state.champion
        return champion is not None and bool(champion["id"][0] == individuals["id"][row])

    def _confirm(self, winner: Table, trials: Table) -> None:
        trials = trials.take(_valid(trials))
        state, scores = self.state, trials["fitness"]
        if not len(scores):
            return
        if (old := state.confirmed) is not None:
            doubt = math.hypot(_standard_error(old), _standard_error(scores))
            if self._is_champion(winner, 0):
                scores = np.append(old, scores)[-_KEPT_SCORES:]
            elif scores.mean() < old.mean() - doubt:
                return  # it was only lucky in the heat
        if not self._is_champion(winner, 0):
            state.champion_since = self.generation
        ranking = winner["scores"].copy()
        ranking[0, 0] = scores.mean()
        state.champion = winner.with_columns({"fitness": ranking[:, 0].copy(), "scores": ranking})
        state.confirmed, self._confirming_trial = scores, trials.take([0])


def _valid(individuals: Table) -> Array:
    return np.flatnonzero(~np.isnan(individuals["fitness"]))


def _standard_error(scores: Array) -> float:
    return float(scores.std() / math.sqrt(max(1, len(scores) - 1)))
