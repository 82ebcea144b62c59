"""What can't be concluded from a study, in sentences."""

from collections.abc import Iterator

from cladon.analysis import statistics
from cladon.analysis.comparison import EVERY_PAIR_UP_TO, pairs
from cladon.analysis.records import Records, Treatment
from cladon.analysis.wording import counted
from cladon.protocol.status import UNFINISHED


def caveats(records: Records) -> list[str]:
    kinds = (_incomplete, _too_few, _noisy, _unlike, _undrawn)
    return [caveat for kind in kinds for caveat in kind(records)]


def _incomplete(records: Records) -> Iterator[str]:
    counts, total = records.status["counts"], len(records.runs)
    if not records.started:
        yield "No run has stored a generation, so nothing can be concluded."
    for phases, what in ((UNFINISHED, "yet to finish"), (("cancelled",), "cancelled")):
        if left := sum(counts.get(phase, 0) for phase in phases):
            yield (
                f"The study is unfinished, with {left:,} of {counted(total, 'run')} {what}. Those"
                " that have ended may be the quickest rather than typical ones."
            )
    if failed := counts.get("failed"):
        yield (
            f"{failed:,} of {counted(total, 'run')} failed, and no test counts them. If failing"
            " depends on what evolved, the rest are a biased sample."
        )
    if empty := [t for t in records.treatments if records.started and not t.started]:
        yield f"Nothing can be said of {_names(empty)}: no run has stored a generation."
    if unfinished := [t for t in records.started if not t.finished]:
        yield (
            f"No run of {_names(unfinished)} has finished. Those figures are the latest of runs"
            " that stand at different points, and aren't tested."
        )
    if lost := sum(run.status["failed_evaluations"] for run in records.runs.values()):
        yield f"{counted(lost, 'evaluation')} failed. Those individuals ranked last."


def _too_few(records: Records) -> Iterator[str]:
    family, replicates = pairs(records), records.experiment.replicates
    needed = statistics.fewest_replicates(max(1, len(family)))
    if replicates == 1:
        what = "a difference between treatments" if len(records.treatments) > 1 else "the result"
        yield (
            f"With one replicate there are no intervals and no tests, and {what} may be luck."
            " Set replicates to 10 or more."
        )
    elif replicates < statistics.FEWEST_FOR_A_BAND:
        yield "Two replicates are too few for an interval, or to show any difference."
    elif not family and len(records.treatments) > 1:
        yield "No two treatments have finished the same two replicates, so there are no tests."
    elif family and (fewest := min(len(a.finished_with(b)) for a, b in family)) < needed:
        yield (
            f"Some pairs have only {fewest} finished replicates in common, and it takes {needed}"
            " to show even the clearest difference. That none is found says nothing."
        )
    if family and len(records.treatments) > EVERY_PAIR_UP_TO:
        yield f"With over {EVERY_PAIR_UP_TO} treatments, each is tested against the baseline alone."


def _noisy(records: Records) -> Iterator[str]:
    targets = {run: t.target for t in records.started for run in t.counted if t.target is not None}
    if unsure := sum(run.fitness >= at and not run.reached(at) for run, at in targets.items()):
        yield (
            f"In {counted(unsure, 'run')} the champion's mean reached the target, but its assured"
            " fitness, the lower bound on that mean, didn't. That doesn't count as solved."
        )
    if any(run.has_estimated_time(target) for run, target in targets.items()):
        yield (
            "Times to solve are estimates, since a noisy run records when it was confirmed only at"
            " its own stop.fitness."
        )


def _unlike(records: Records) -> Iterator[str]:
    settings = [t.plan.settings for t in records.started if t.plan]
    if records.experiment.replicates > 1 and any(
        t.stop_fitness is not None and run.reached(t.stop_fitness)
        for t in records.started
        for run in t.finished
    ):
        yield (
            "Runs stopped on reaching stop.fitness. So Q, match and diversity were taken at"
            " different generations, and their curves follow only the runs that remain. To compare"
            " structure, run without that stop."
        )
    if not records.alike_in_size:
        one_size = len({treatment.population for treatment in records.started}) == 1
        cause = "Treatments differ in re-evaluation" if one_size else "Populations differ in size"
        yield f"{cause}, so a generation isn't the same work in each treatment."
    if any(one.stop != settings[0].stop for one in settings):
        yield "Treatments differ in when they stop, so their final figures had unequal budgets."
    if any(one.task != settings[0].task for one in settings):
        yield "Treatments differ in their task, so their fitness may not be on one scale."
    runs = records.runs.values()
    for why in sorted({why for run in runs for why in run.status["not_reproducible_because"]}):
        yield f"A run can't be repeated from its seed: {why}."


def _undrawn(records: Records) -> Iterator[str]:
    if len(records.drawn) < len(records.started):
        yield f"Figures show the first {len(records.drawn)} treatments alone."


def _names(treatments: list[Treatment]) -> str:
    more = f" and {len(treatments) - 5:,} more" if len(treatments) > 5 else ""
    return ", ".join(treatment.name for treatment in treatments[:5]) + more
