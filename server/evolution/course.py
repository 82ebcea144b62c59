"""Whether a run would stand elsewhere now, had it had another stop from its start.

In doubt the answer is yes, as a run must never call itself reproducible when it isn't.
"""

import math

from cladon.protocol.experiment import Stop
from cladon.protocol.plan import Plan
from cladon.protocol.revision import reached
from cladon.protocol.status import RunStatus
from cladon.server.evolution.noise import CONTEST_EVERY


def would_differ(plan: Plan, stop: Stop, run: RunStatus) -> bool:
    """`plan` has the stop under which the run has come this far."""
    earlier, passed = plan.settings.stop, reached(stop, run)
    if not run["evaluations"]:
        return False
    if "seconds" in passed and stop.seconds != earlier.seconds:
        return True
    if plan.task.noisy:
        return _contests_differ(plan, stop, run)
    then, now = (math.inf if each.fitness is None else each.fitness for each in (earlier, stop))
    if "fitness" in passed and now < then:
        return True
    return _steps_differ(plan, stop, run["evaluations"])


def _steps_differ(plan: Plan, stop: Stop, done: int) -> bool:
    algorithm = plan.settings.algorithm
    size, step = algorithm.population, algorithm.offspring
    then, now = plan.settings.stop.budget(size), stop.budget(size)
    bred = done + step * (algorithm.steps_in_flight or 1)  # had no budget been in the way
    cut_short = any(bred > budget and (budget - size) % step for budget in (then, now))
    # The latest step can still be bred. Those before it need populations that are gone.
    held_back = done > size and bred - step > then
    return then != now and (done > now or cut_short or held_back)


def _contests_differ(plan: Plan, stop: Stop, run: RunStatus) -> bool:
    """A target, and a run's end, bring contests that may change the champion."""
    earlier, size = plan.settings.stop, plan.settings.algorithm.population
    if earlier.fitness != stop.fitness:
        return True
    last = run["generations"]
    off_schedule = last == earlier.generations and last % CONTEST_EVERY
    ends_now = "generations" in reached(stop, run)
    if earlier.generations != stop.generations and (off_schedule or ends_now):
        return True
    # A generation and a contest must fit in what is left, or the run begins to end.
    ahead = run["evaluations"] + 2 * size + plan.settings.task.contest
    budgets = {earlier.evaluations, stop.evaluations}
    return len(budgets) > 1 and any(budget and ahead > budget for budget in budgets)
