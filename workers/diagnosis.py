"""Finding the likely cause when an audit's scores aren't those that were recorded."""

import time
from collections.abc import Sequence

import numpy as np

from cladon.protocol.audit import Finding, Verdict
from cladon.protocol.table import Array
from cladon.workers.audit_scorer import AuditScorer, scores_in
from cladon.workers.task_state import Part, snapshot

_REPLAYS = 8  # that must all match, so that chance can't pass for state
_SUSPECTS = 30  # parts of the state that are tried one by one, to name the cause
_SEARCH_SECONDS = 2  # in which to look for a rare difference, beyond the first three rounds
_NUDGES = (1e-7, -1e-7, 1e-6, -1e-6, 1e-5, -1e-5, 1e-4, -1e-4, 1e-3, -1e-3)  # of the weights


def diagnose(scorer: AuditScorer) -> Verdict | None:
    """The cause, or None if it is chance."""
    scorer.set_up_anew()
    parts = snapshot(scorer.task)
    rounds, deadline = [scorer.each_alone()], time.monotonic() + _SEARCH_SECONDS
    while len(rounds) < 3 or time.monotonic() < deadline:
        rounds.append(scorer.each_alone())
        if scorer.differ(rounds[-1], rounds[0]).any():
            return _carried_state(scorer, parts, np.array(rounds))
    changing = _some_of([part.name for part in parts if part.has_changed()])
    del parts  # which hold on to the task
    verdict = _cause_of_steady_scores(scorer, rounds[0])
    return verdict and verdict.model_copy(update={"changing": changing})


def _cause_of_steady_scores(scorer: AuditScorer, alone: Array) -> Verdict | None:
    """Each individual gets the scores in `alone` every time that it is scored by itself."""
    together, again = (scores_in(scorer.evaluate(scorer.rows)) for _ in range(2))
    if scorer.differ(together, again).any():
        return None
    if (differs := scorer.differ(together, alone)).any():
        return scorer.verdict("batch", together, alone, differs)
    mismatches = scorer.mismatches(alone)
    if not mismatches.any():  # the difference was too rare to come again
        return None
    scorer.set_up_anew()
    if (differs := scorer.differ(second := scorer.each_alone(), alone)).any():
        return scorer.verdict("setup", alone, second, differs)
    if scorer.plan.task.noisy and 2 * mismatches.any(axis=1).sum() < scorer.known.sum():
        return None
    # Chaos, or a threshold, can make much of a last bit.
    nudged = np.array([scores_in(scorer.evaluate(scorer.rows, nudge)) for nudge in _NUDGES])
    reach = np.nan_to_num(abs(nudged - alone)).max(axis=(0, 1))
    explained = (abs(alone - scorer.recorded) <= 3 * reach)[mismatches].all()
    finding: Finding = "rounding" if explained else "changed"
    return scorer.verdict(finding, scorer.recorded, alone, mismatches)


def _carried_state(scorer: AuditScorer, parts: Sequence[Part], rounds: Array) -> Verdict | None:
    """Scores have varied over those rounds. It is state if putting that back repeats them.

    It is chance if putting back the task's generators is enough, or if nothing is.
    """

    def replay(restored: Sequence[Part]) -> Array:
        for part in restored:
            if part.has_changed():
                part.restore()
        return np.array([scorer.each_alone() for _ in rounds])

    def repeats(restored: Sequence[Part]) -> bool:
        return not scorer.differ(replay(restored), rounds).any()

    def matters(part: Part) -> bool:
        """Leaving one part out may also break the task, which says nothing about that part."""
        again = replay([other for other in parts if other is not part])
        return bool((scorer.differ(again, rounds) & ~np.isnan(again)).any())

    changed = [part for part in parts if not part.is_generator and part.has_changed()]
    generators = [part for part in parts if part.is_generator]
    if not changed or repeats(generators) or not all(repeats(parts) for _ in range(_REPLAYS)):
        return None
    names = [part.name for part in changed[:_SUSPECTS] if matters(part)]
    made_on_first_use = {part.name for part in snapshot(scorer.task) if part.is_generator}
    if names and made_on_first_use.issuperset(names):
        return None
    fresh, later, differs = rounds[0], scorer.recorded, scorer.mismatches(rounds[0])
    if not differs.any():
        later, differs = rounds[-1], scorer.differ(rounds[-1], fresh)
    changing = _some_of(names or [part.name for part in changed])
    return scorer.verdict("state", later, fresh, differs).model_copy(update={"changing": changing})


def _some_of(names: list[str]) -> str:
    return ", ".join(list(dict.fromkeys(names))[:3])
