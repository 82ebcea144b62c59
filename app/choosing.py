"""The runs that a command's --treatment and --replicate mean."""

from cladon.client.results import Run, Study
from cladon.protocol.errors import InputError, suggest
from cladon.protocol.schema import show


def choose_runs(study: Study, treatment: str | None, replicate: int | None) -> list[Run]:
    runs = study.runs
    treatments = dict.fromkeys(run.treatment for run in runs)
    if treatment is not None and treatment not in treatments:
        raise InputError(
            f"--treatment can't be {show(treatment)}. {suggest(treatment, treatments)}"
        )
    if replicate is not None and not 0 <= replicate <= runs[-1].replicate:
        raise InputError(f"--replicate must be from 0 to {runs[-1].replicate}, not {replicate}.")
    return [
        r for r in runs if treatment in (None, r.treatment) and replicate in (None, r.replicate)
    ]
