"""`cladon run`: one experiment through a coordinator and workers started for it."""

from __future__ import annotations

import re
import secrets
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.local.launcher import Launcher
from cladon.local.resuming import check_tasks_unchanged
from cladon.protocol.errors import InputError, UnreachableError, show, suggest
from cladon.protocol.experiment import Experiment
from cladon.protocol.revision import MAY_CHANGE, differences
from cladon.protocol.tasks import Mnist
from cladon.workers.catalog import missing_extra

if TYPE_CHECKING:
    from cladon.client.blocking import Client, LiveStudy
    from cladon.protocol.messages import Heartbeat

RUNS_FOLDER = Path("cladon-runs")


def new_state_folder(experiment: Experiment) -> Path:
    name = experiment.name or experiment.task_of(experiment.treatment_names[0]).name
    stem = re.sub(r"[^\w]+", "-", name).strip("-")[:40] or "study"
    return RUNS_FOLDER / f"{stem}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def run_embedded(
    experiment: Experiment, launcher: Launcher, resume: str, *, shown: bool, rescore: bool = False
) -> str:
    """Run or resume the experiment to its end, and return its study's id.

    A KeyboardInterrupt gets a note on what is stored, which ends with the advice in `resume`.
    """
    state, study = launcher.state, None
    if not rescore:
        check_tasks_unchanged(experiment, state, launcher.tasks)
    try:
        with launcher:
            # These load while the children do.
            from cladon.client.blocking import Client
            from cladon.terminal.display import Display

            with Display(shown=shown) as display:
                launcher.wait_until_ready(lambda offer: _check_offer(experiment, offer))
                client = Client(state)
                study = _stored_study(experiment, client, state, rescore)
                study = study or client.submit(experiment)
                try:
                    for _ in study.watch(patience=0):
                        display.update(study)
                        launcher.check()
                except UnreachableError:
                    launcher.check()
                    raise
                return study.id
    except KeyboardInterrupt as interrupt:
        stored = (launcher.unsaved or "The study is saved.") if study else "Nothing had begun."
        interrupt.add_note(f"{stored} {resume}")
        raise


def _check_offer(experiment: Experiment, worker: Heartbeat) -> None:
    """No other worker will come, so a task that ours lacks would wait for ever."""
    for name, version in experiment.versions.items():
        if (own := worker.versions.get(name, version)) != version:
            raise InputError(
                f"versions asks for {name} in version {show(version)}, and it now has"
                f" {show(own)}. Restore its code, or leave versions out."
            )
    for task in map(experiment.task_of, experiment.treatment_names):
        if task.offer not in worker.tasks:
            names = sorted({offer.partition(":")[0] for offer in worker.tasks})
            raise InputError(
                missing_extra(task.offer)
                or f"task.name can't be {show(task.name)}. {suggest(task.name, names)}"
                " For a task of your own, add --task MODULE:NAME."
            )
        if task.device and not worker.device.startswith(task.device):
            raise InputError(
                f'task.device is "{task.device}", but no worker here uses one. Leave it out.'
            )
        if isinstance(task, Mnist):
            from cladon.workers.tasks.mnist import data

            data.load(task.data)  # here a mistake is bad input, and a download is seen


def _stored_study(
    experiment: Experiment, client: Client, state: Path, rescore: bool
) -> LiveStudy | None:
    """The folder's study of this experiment, going again under the experiment's stop."""
    changes: list[str] = []
    # Its name may have changed, but a study that has that name comes first.
    for summary in sorted(client.studies(), key=lambda one: one["name"] != experiment.name):
        study = client.study(summary["id"])
        changes = differences(study.experiment, experiment)
        if not changes:
            if study.experiment.model_dump() != experiment.model_dump():
                study.revise(experiment)
            return study.resume(audit=True, rescore=rescore)
    if changes:
        raise InputError(
            f"{state} holds another experiment:\n  "
            + "\n  ".join(changes[:10])
            + f"\nOnly {MAY_CHANGE} can change: undo the rest to resume, or use another state"
            " folder."
        )
    return None
