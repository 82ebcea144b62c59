"""`cladon run`: one experiment through a coordinator and workers started for it."""

from __future__ import annotations

import contextlib
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from cladon.local.launcher import Launcher
from cladon.local.resuming import check_tasks_unchanged
from cladon.protocol.errors import InputError, UnreachableError, show, suggest
from cladon.protocol.experiment import Experiment
from cladon.protocol.revision import differences
from cladon.protocol.tasks import Gym, Mnist
from cladon.workers.catalog import missing_extra
from cladon.workers.devices import choose_device

if TYPE_CHECKING:
    from cladon.client.blocking import Client, LiveStudy

RUNS_FOLDER = Path("cladon-runs")


def new_state_folder(experiment: Experiment) -> Path:
    name = experiment.name or experiment.task_of(experiment.treatment_names[0]).name
    stem = re.sub(r"[^\w]+", "-", name).strip("-")[:40] or "study"
    return RUNS_FOLDER / f"{stem}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def run_embedded(
    experiment: Experiment,
    state: Path,
    workers: int | None,
    tasks: Sequence[object],
    plugins: Sequence[str] = (),
    *,
    shown: bool,
) -> str:
    """Run or resume the experiment to its end, and return its study's id."""
    settings = map(experiment.task_of, experiment.treatment_names)
    environments = [task.env for task in settings if isinstance(task, Gym)]
    launcher = Launcher(state, workers, tasks, _device_for(experiment), plugins, environments)
    if state.exists():
        check_tasks_unchanged(experiment, state, tasks)
    with contextlib.ExitStack() as stack:
        if not state.exists():
            stack.enter_context(_removed_on_refusal(state))
        stack.enter_context(launcher)
        # These load while the children do.
        from cladon.client.blocking import Client
        from cladon.terminal.display import Display

        display = stack.enter_context(Display(shown=shown))
        launcher.wait_until_ready()
        client = Client(state)
        _check_offers(experiment, client)
        study = _stored_study(experiment, client, state) or client.submit(experiment)
        try:
            for _ in study.watch(patience=0):
                display.update(study)
                launcher.check()
        except UnreachableError:
            launcher.check()
            raise
        return study.id


@contextlib.contextmanager
def _removed_on_refusal(state: Path) -> Iterator[None]:
    """Bad input is found before anything is submitted, so it needn't leave a new folder behind."""
    try:
        yield
    except InputError:
        from cladon.server.store import Store

        with contextlib.suppress(InputError):
            if not Store(state).studies():
                shutil.rmtree(state, ignore_errors=True)
        raise


def _device_for(experiment: Experiment) -> str:
    """Looking for a GPU can take seconds, so it is done only for tasks that would use one."""
    tasks = map(experiment.task_of, experiment.treatment_names)
    wanted = {task.device or ("cuda" if task.prefers_gpu else None) for task in tasks}
    return choose_device(None if wanted - {None} == {"cuda"} else "cpu")


def _check_offers(experiment: Experiment, client: Client) -> None:
    """No other worker will come, so a task that ours lacks would wait for ever."""
    workers = client.workers()
    offers = {offer for worker in workers for offer in worker["tasks"]}
    for task in map(experiment.task_of, experiment.treatment_names):
        if task.offer not in offers:
            names = sorted({offer.partition(":")[0] for offer in offers})
            raise InputError(
                missing_extra(task.offer)
                or f"task.name can't be {show(task.name)}. {suggest(task.name, names)}"
                " For a task of your own, add --task MODULE:NAME."
            )
        if task.device and not any(w["device"].startswith(task.device) for w in workers):
            raise InputError(
                f'task.device is "{task.device}", but no worker here uses one. Leave it out.'
            )
        if isinstance(task, Mnist):
            from cladon.workers.tasks.mnist import data

            data.load(task.data)  # here a mistake is bad input, and a download is seen


def _stored_study(experiment: Experiment, client: Client, state: Path) -> LiveStudy | None:
    """The folder's study of this experiment, going again under the experiment's stop."""
    changes: list[str] = []
    for summary in client.studies():
        study = client.study(summary["id"])
        changes = differences(study.experiment, experiment)
        if not changes:
            if study.experiment.model_dump() != experiment.model_dump():
                study.revise(experiment)
            return study.resume()
    if changes:
        raise InputError(
            f"{state} holds another experiment:\n  "
            + "\n  ".join(changes[:10])
            + "\nOnly stop can change: undo the rest to resume, or use another state folder."
        )
    return None
