"""A worker's part in an audit: whether recorded scores repeat, and if not, why."""

import numpy as np

from cladon.protocol.audit import MEAN_TRIALS, AuditRequest, Verdict
from cladon.protocol.table import Array, concatenate
from cladon.workers.audit_scorer import AuditScorer, scores_in
from cladon.workers.diagnosis import diagnose
from cladon.workers.generators import global_states
from cladon.workers.task_state import snapshot

_SEEDS_IF_DRAWING = 16  # for each individual, when a task draws from the global generators


def audit(scorer: AuditScorer, request: AuditRequest) -> Verdict:
    if request.fresh:
        scorer.set_up_anew()
    if request.varies:
        return scorer.drift(request.confirmed, MEAN_TRIALS) or Verdict(finding="chance")
    recorded, before = scorer.rows, global_states()
    batches = scorer.champion, recorded.slice(1, len(recorded))
    results = concatenate([scorer.evaluate(rows) for rows in batches if rows])
    if scorer.is_beyond_rounding(lambda: scorer.mismatches(scores_in(results))):
        return _on_a_mismatch(scorer, request)
    draws = before != global_states()
    if request.other_seeds and (verdict := _on_other_seeds(scorer, request.other_seeds, draws)):
        return verdict
    if request.compare_mean and (verdict := scorer.drift(request.confirmed, request.mean_trials)):
        return verdict
    if request.first and _advances_a_generator(scorer):
        return Verdict(finding="generator")
    exact = all(
        np.array_equal(results[name][scorer.known], recorded[name][scorer.known])
        for name in ("fitness", "objectives", "behavior")
        if name in recorded
    )
    return Verdict(finding="sound" if exact else "inexact")


def _on_a_mismatch(scorer: AuditScorer, request: AuditRequest) -> Verdict:
    if verdict := diagnose(scorer):
        return verdict.model_copy(update={"earned": scorer.earned()})
    if request.confirmed:
        scorer.set_up_anew()
    return scorer.drift(request.confirmed, MEAN_TRIALS) or Verdict(finding="chance")


def _on_other_seeds(scorer: AuditScorer, count: int, draws: bool) -> Verdict | None:
    """For the champion. A task that draws from the global generators gets a closer look."""
    rows = np.zeros(count, np.int64)
    if draws:
        rows = np.append(rows, np.arange(len(scorer.rows)).repeat(_SEEDS_IF_DRAWING))
    recorded, found = scorer.recorded[rows], scores_in(scorer.evaluate(scorer.reseeded(rows)))

    def differs() -> Array:
        unequal: Array = scorer.differ(found, recorded) & ~np.isnan(found[:, :1])
        return unequal

    return Verdict(finding="seed") if scorer.is_beyond_rounding(differs) else None


def _advances_a_generator(scorer: AuditScorer) -> bool:
    """Whether one of the task's own is in another state each time that the same trial ends."""
    if not any(part.is_generator for part in snapshot(scorer.task, arrays=False)):
        return False
    # Any individual will do, and the last is likely to take less time than the champion.
    last = scorer.rows.slice(len(scorer.rows) - 1, len(scorer.rows))
    scorer.evaluate(last)
    generators = [part for part in snapshot(scorer.task, arrays=False) if part.is_generator]
    scorer.evaluate(last)
    return any(part.has_changed() for part in generators)
