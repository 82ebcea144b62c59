"""The study and the runs that a command's arguments mean."""

from __future__ import annotations

from pathlib import Path

from cladon import front_door
from cladon.client.results import Run, Study
from cladon.local.embedded import RUNS_FOLDER
from cladon.protocol.errors import InputError, show, suggest


def latest_folder() -> Path:
    folders = [path for path in RUNS_FOLDER.glob("*") if path.is_dir()]
    if not folders:
        raise InputError(f"There is no run in ./{RUNS_FOLDER}. Name a state folder.")
    return max(folders, key=lambda folder: folder.stat().st_mtime)


def find_study(results: Path, key: str | None) -> Study:
    if results.suffix != ".json":
        return front_door.open(results, key)
    if not results.exists():
        raise InputError(f"{results} doesn't exist.")
    client = front_door.connect(results)
    if key is None and not client.studies():
        raise InputError("That coordinator holds no study yet.")
    return client.study(key or client.studies()[-1]["id"])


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
