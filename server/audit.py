"""When a run is audited, on which individuals, and what becomes of the verdict.

Cladon trusts that a score depends only on the network and its seed. An audit has a worker score a
few individuals again to check that. It changes neither the population nor the budget.
"""

from typing import NamedTuple

import numpy as np

from cladon.analysis.wording import number_format
from cladon.protocol.audit import AuditRequest, Finding, Sample, Verdict
from cladon.protocol.plan import Plan
from cladon.protocol.table import Table, concatenate
from cladon.server.evolution.loop import Evolution

# After the first generation, an audit is due whenever the evaluations have grown fourfold.
_GROWTH, _FEWEST_BETWEEN, _MOST_BETWEEN = 4, 1_000, 1_000_000
# Before the end, a task is set up anew only after this many times as much work as that takes.
_WORK_FOR_A_SETUP = 200
_LEAST_WORK = 1.0  # seconds

NOT_REPRODUCIBLE: dict[Finding, str] = {
    "inexact": "scoring a network again didn't give exactly the same results",
    "generator": "its task draws from a generator of its own, which the seed doesn't control",
    "chance": "its task draws on a source of chance that the seed doesn't control",
}
_RESCORE = (
    "To go on from this population under the task as it is now, resume with rescore=True, or"
    " --rescore on the command line."
)
# What was seen, and then the likely cause with its fix.
_EXPLANATIONS: dict[Finding, tuple[str, str]] = {
    "changed": (
        "{who} scored {recorded} in the run, and scores {found} on a freshly set-up task.",
        "Most likely the task's data or code has changed, or differs between workers. If that was"
        f" a mistake, undo it and resume. {_RESCORE} If nothing has changed, the task keeps"
        " something from earlier evaluations, or now and then varies by chance and needs"
        " noisy=True.",
    ),
    "state": (
        "{who} scored {recorded} after other evaluations, and {found} on a freshly set-up task.",
        "The task carries state from one evaluation to the next, in {changing}. An exported"
        " champion wouldn't have that state. Reset it at the start of each evaluation, or fix it in"
        " advance: scale observations by constants and not by running statistics, for example, and"
        " shuffle a copy of your data.",
    ),
    "batch": (
        "{who} scores {recorded} in a batch with others, and {found} alone.",
        "A score must not depend on the other networks in its batch, since batches are cut to suit"
        " the workers. Score each network by itself, against fixed opponents if it plays a game."
        " Networks that play each other need an ask and tell loop in your own hands, not a task.",
    ),
    "setup": (
        "{who} scores {recorded} on one freshly set-up task, and {found} on another.",
        "The set-up draws on chance, so each process has another task. Draw from"
        " numpy.random.default_rng(self.seed) there, or load what must be the same from a file.",
    ),
    "drift": (
        "{who} scored a mean of {recorded} in the run, and {found} on a freshly set-up task.",
        "That is more than chance explains. Either the task keeps something from earlier"
        " evaluations, or its data has changed, or one draw serves a whole batch. Draw each"
        f" trial's chance from its own rng or seed. {_RESCORE}",
    ),
}
_KEEPS_SOMETHING = (
    "Evaluations change {changing}. If a score depends on that, reset it at the start of each"
    " evaluation. Otherwise the task's data has changed, or differs between workers. "
) + _RESCORE


class AuditJob(NamedTuple):
    rows: Table
    request: AuditRequest


class Auditor:
    def __init__(self, plan: Plan, evolution: Evolution, *, is_new: bool) -> None:
        self._plan, self._evolution = plan, evolution
        self._columns = ["id", "seed", *evolution.genome_columns, "fitness"]
        self._columns += ["objectives"] * bool(plan.task.objectives)
        self._columns += ["behavior"] * bool(plan.task.behavior)
        self._earlier: Table | None = None  # from the first audit
        self._due = 0
        self._varies = False
        self._setup_seconds = self._fresh_at = 0.0
        self.in_flight: AuditJob | None = None
        self.is_first = is_new  # whether the run has yet to pass an audit
        self.generation = 0  # of the latest audit

    @property
    def is_due(self) -> bool:
        evolution = self._evolution
        return evolution.state.champion is not None and evolution.evaluations >= self._due

    def ask(self, *, worked: float = 0, last: bool = False, resumed: bool = False) -> AuditJob:
        """`worked` is the time that workers have spent on the run, in seconds."""
        evolution, done = self._evolution, self._evolution.evaluations
        self._due = done + int(np.clip((_GROWTH - 1) * done, _FEWEST_BETWEEN, _MOST_BETWEEN))
        affordable = worked - self._fresh_at >= max(
            _LEAST_WORK, _WORK_FOR_A_SETUP * self._setup_seconds
        )
        if affordable:
            self._fresh_at = worked
        scores = evolution.state.confirmed
        request = AuditRequest(
            fresh=last or affordable,  # a run that resumes has no set-up yet
            other_seeds=0 if self._plan.task.noisy else min(64, 1 + evolution.generation // 100),
            confirmed=None
            if scores is None
            else Sample(
                mean=float(scores.mean()), deviation=float(scores.std()), count=len(scores)
            ),
            compare_mean=resumed,
            first=self._earlier is None,
            varies=self._varies,
        )
        self.in_flight, self.generation = AuditJob(self._sample(), request), evolution.generation
        return self.in_flight

    def without_new_seeds(self) -> AuditJob | None:
        """The audit that crashed or hung, less any seeds that the run hasn't met.

        A failure on those doesn't speak against the recorded scores.
        """
        job = self.in_flight
        if not (job and (job.request.other_seeds or job.request.confirmed)):
            return None
        request = job.request.model_copy(update={"other_seeds": 0, "confirmed": None})
        self.in_flight = job._replace(request=request)
        return self.in_flight

    def note_setup(self, seconds: float) -> None:
        self._setup_seconds = max(self._setup_seconds, seconds)

    def tell(self, verdict: Verdict) -> None:
        self.in_flight, self.is_first = None, False
        self._varies |= verdict.finding == "chance"

    def _sample(self) -> Table:
        """The champion, one more of the population, and two of the first that were audited."""
        population = self._evolution.state.population
        assert population is not None
        valid = np.flatnonzero(~np.isnan(population["fitness"]))
        ranked = valid[np.argsort(-population["fitness"][valid], kind="stable")]
        places = [len(ranked) // 4, len(ranked) // 2, 1]
        some = population.only(self._columns).take(ranked[[p for p in places if p < len(ranked)]])
        if self._earlier is None:
            self._earlier = some.slice(0, 2)
        else:
            some = concatenate([some.slice(0, 1), self._earlier])
        return concatenate([self._evolution.champion_trial().only(self._columns), some])


def explanation(verdict: Verdict, *, resumed: bool) -> str:
    """For a verdict on which the run must stop."""
    seen, cause = _EXPLANATIONS.get(verdict.finding, _EXPLANATIONS["changed"])
    if verdict.finding in ("changed", "rounding") and verdict.changing and not resumed:
        cause = _KEEPS_SOMETHING
    who = "The champion" if verdict.of_champion else "One of its networks"
    scores = verdict.recorded, verdict.found
    write = number_format(scores)
    recorded, found = ("nothing" if score is None else write(score) for score in scores)
    of = "" if verdict.score == "fitness" else f" in {verdict.score}"
    text = f"The run was stopped, as its scores don't repeat. {seen}\n{cause}".format(
        who=who,
        recorded=recorded + of,
        found=found,
        changing=verdict.changing,
    )
    return f"{text}\nIt now fails with:\n{verdict.detail}" if verdict.detail else text
