"""What a run asks of an audit, and what the worker finds.

An audit scores the champion and a few other individuals again, and compares the results with those
that the run recorded.
"""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from cladon.protocol import limits
from cladon.protocol.schema import Count, Model

Finding: TypeAlias = Literal[
    "sound",  # every result repeats exactly
    "inexact",  # the scores repeat but for their last digits, or the behaviour doesn't
    "generator",  # they repeat, but the task draws from a generator that the seed doesn't set
    "rounding",  # the scores differ by as much as another platform's rounding can explain
    "seed",  # they depend on the seed, though the task isn't known to be noisy
    "chance",  # they vary by chance, from a source that the seed doesn't control
    "state",  # they depend on what the task keeps from earlier evaluations
    "batch",  # they depend on the other networks in the batch
    "setup",  # they differ from one set-up of the task to the next
    "changed",  # they repeat now, but aren't those that were recorded
    "drift",  # they vary by chance, and the champion's mean is no longer what was recorded
]

MEAN_TRIALS, FEW_TRIALS = 64, 8


class Sample(Model):
    """A summary of the scores on which a noisy task's champion was confirmed."""

    mean: float
    deviation: float
    count: Annotated[Count, Field(ge=1)]


class AuditRequest(Model):
    fresh: bool = True  # whether to set the task up anew first
    other_seeds: Count = 0  # on how many to try the champion of a task that isn't noisy
    confirmed: Sample | None = None  # for a noisy task
    compare_mean: bool = False  # whether to check `confirmed` even if every score repeats
    first: bool = False  # since the run last started, so that it looks for generators too
    varies: bool = False  # an earlier audit found "chance", so single scores needn't repeat

    @property
    def mean_trials(self) -> int:
        """For comparing the champion's mean. Fewer do where single scores are compared too."""
        return FEW_TRIALS if self.compare_mean and not self.varies else MEAN_TRIALS

    @property
    def new_trials(self) -> int:
        """How many trials it takes beyond those of the recorded rows, if all is well."""
        compares = self.confirmed and (self.compare_mean or self.varies)
        return self.other_seeds + (self.mean_trials if compares else 0)


class Verdict(Model):
    finding: Finding
    of_champion: bool = False  # whether the next three are the champion's
    score: str = "fitness"  # or the name of one of the task's objectives
    recorded: float | None = None
    found: float | None = None  # None if the evaluation failed
    earned: float | None = None  # the champion's fitness on a fresh task
    detail: Annotated[str, Field(max_length=limits.ERROR_LENGTH)] = ""  # why it failed
    changing: Annotated[str, Field(max_length=limits.ERROR_LENGTH)] = ""  # what evaluations alter
