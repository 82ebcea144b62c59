"""What users do to studies. Each command is answered only after it is on disk."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import structlog

from cladon.protocol import limits
from cladon.protocol.errors import InputError, closest, show
from cladon.protocol.experiment import Experiment, Stop
from cladon.protocol.plan import replicate_seed
from cladon.protocol.revision import (
    MAY_CHANGE,
    Resumption,
    differences,
    reached,
    with_keys,
    with_stop,
)
from cladon.protocol.schema import Document
from cladon.protocol.status import (
    Phase,
    RunStatus,
    StudyStatus,
    queued_run,
    study_status,
    with_reason,
    with_wait,
)
from cladon.protocol.tasks import Requirement, TaskSettings, UserTask
from cladon.server.coordinator import Coordinator
from cladon.server.evolution.course import would_differ
from cladon.server.store import Store
from cladon.server.study import Study

log = structlog.get_logger()

# This holds for a finished run only until the stop changes again, unlike the other reasons.
_ENDED_OTHERWISE = "it ended under another stop than the experiment now has"


class Commands:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._store = coordinator, coordinator.store
        self._turn = asyncio.Lock()

    async def submit(self, experiment: Experiment, key: str | None = None) -> StudyStatus:
        """With a `key`, submitting again gives the study that the first time made."""
        coordinator = self._coordinator
        id = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16] if key else None
        async with self._turn:
            if id and coordinator.knows(id):
                first = await self._store.call(Store.experiment, id)
                if first.model_dump() != experiment.model_dump():
                    changes = differences(first, experiment) or [
                        "its stop differs (see extend), or its name or its task's version or limits"
                    ]
                    raise InputError(
                        f"The key {show(key)} made study {id}, from another experiment:"
                        f" {changes[0]}. Use a new key."
                    )
                return await coordinator.status(id)
            while not id or coordinator.knows(id):
                id = secrets.token_hex(4)
            stored = await asyncio.to_thread(_new_study, id, experiment)
            self._check_room(len(stored["runs"]))
            study = await asyncio.to_thread(Study, stored, experiment)
            self._check_task_names(study)
            await self._store.call(Store.add_study, stored, experiment)
            log.info("study submitted", study=id, name=study.name, runs=len(study.runs))
            coordinator.settle(study)
            coordinator.make_room(study)
            return study.status()

    def _check_room(self, runs: int) -> None:
        unfinished = sum(study.unfinished for study in self._coordinator.live.values())
        if unfinished + runs > limits.UNFINISHED_RUNS:
            raise InputError(
                f"The coordinator has {unfinished:,} unfinished runs, and the limit is"
                f" {limits.UNFINISHED_RUNS:,}. Wait for some to end, or cancel a study."
            )

    def _check_task_names(self, study: Study) -> None:
        """A run waits for a worker with its task, unless the name is plainly a slip."""
        for task in study.tasks.values():
            meant = closest(task.name, TaskSettings.choices, cutoff=0.8)
            offered = self._coordinator.processes(Requirement(task.offer))
            if isinstance(task, UserTask) and meant and not offered:
                raise InputError(
                    f'task.name is "{task.name}", which no worker offers. Did you mean "{meant}"?'
                    " If it is a task of your own, start a worker with it first."
                )

    async def pause(self, key: str) -> StudyStatus:
        async with self._holding(key, "paused") as study:
            await self._coordinator.halt(study, "paused")
            await self._move(study, study.in_phase("queued", "paused"), "paused")
        return study.status()

    async def cancel(self, key: str) -> StudyStatus:
        async with self._holding(key, "cancelled") as study:
            await self._coordinator.halt(study, "cancelled")
            await self._move(study, study.in_phase("queued", "paused"), "cancelled")
        return study.status()

    async def resume(self, key: str, asked: Resumption) -> StudyStatus:
        """Paused runs go on, and failed ones get another try from their checkpoints."""
        async with self._holding(key, "resumed") as study:
            experiment = study.experiment
            if asked.timeout:
                experiment = with_keys(experiment, "task", {"timeout": asked.timeout})
            if asked.rescore:  # under the task as it is now, whichever version that is
                experiment = experiment.model_copy(update={"versions": {}})
            if asked.timeout or asked.rescore:
                await self._revise(study, experiment)
            runs = [r for r in study.in_phase("paused", "failed") if r["id"] not in study.active]
            runs = [_without_stale_error(run) for run in runs]
            to_audit: list[RunStatus] = []
            if asked.rescore:
                runs += study.in_phase("queued", "finished")
                runs = [run | {"pending": "rescore"} for run in runs]
            elif asked.audit:
                # A task that is described without a worker reads nothing that could have changed.
                changeable = {name for name, task in study.tasks.items() if not task.describe()}
                finished = [r for r in study.in_phase("finished") if r["treatment"] in changeable]
                to_audit = [run | {"status": "queued", "pending": "audit"} for run in finished]
            await self._move(study, runs, "queued")
            study.line_up(to_audit)  # in memory alone, so that they stay finished through a stop
        return study.status()

    async def extend(self, key: str, stop: Document) -> StudyStatus:
        """Change those keys of `stop`, so that some run goes further."""
        async with self._holding(key, "extended") as study:
            if not stop or "stop" in stop:  # as in extend(stop={...})
                raise InputError(
                    f"Give the new stop's own keys: any of {', '.join(Stop.model_fields)}."
                )
            experiment = with_stop(study.experiment, stop)
            stops = await self._stops(study, experiment)
            runs = study.in_phase("finished", "running", "queued", "paused")
            if not runs:
                raise InputError("No run would go on: each was cancelled or has failed.")
            held_back = [reached(stops[run["treatment"]], run) for run in runs]
            if all(held_back):
                keys = " or ".join(sorted({f"stop.{key}" for keys in held_back for key in keys}))
                raise InputError(
                    f"No run would go on: each has reached {keys}. Raise that limit, or lift it."
                )
            await self._revise(study, experiment)
        return study.status()

    async def revise(self, key: str, experiment: Experiment) -> StudyStatus:
        """Replace the experiment with one that differs only in what a study may change."""
        async with self._holding(key, "revised") as study:
            if changes := differences(study.experiment, experiment):
                raise InputError(
                    f"Only {MAY_CHANGE} can change in a study, but {'; '.join(changes[:10])}."
                )
            pinned = {"versions": study.experiment.versions} if study.experiment.versions else {}
            await self._revise(study, experiment.model_copy(update=pinned))
        return study.status()

    async def delete(self, key: str) -> None:
        async with self._holding(key, "deleted") as study:
            await self._coordinator.halt(study, "queued")
            await self._store.call(Store.delete, study.id)
            study.line_up(
                [run | {"status": "cancelled"} for run in study.in_phase("queued", "paused")]
            )
        self._coordinator.forget(study)

    async def _revise(self, study: Study, experiment: Experiment) -> None:
        stops = await self._stops(study, experiment)
        await self._coordinator.halt(study, "queued")
        changed = []
        for run in study.in_phase("finished"):
            if (revised := await self._under(stops[run["treatment"]], run)) != run:
                changed.append(revised)
        self._check_room(sum(run["status"] == "queued" for run in changed))
        await self._store.call(Store.revise, study.id, experiment, changed)
        study.follow(experiment)
        study.line_up(changed)

    async def _under(self, stop: Stop, run: RunStatus) -> RunStatus:
        """A finished run goes on, unless it has reached that stop too."""
        if not reached(stop, run):
            run = with_reason(run, _ENDED_OTHERWISE, holds=False)
            return run | {"status": "queued", "metrics": {}}
        plan = await self._store.call(Store.plan, run["id"])
        differs = plan is not None and would_differ(plan, stop, run)
        return with_reason(run, _ENDED_OTHERWISE, holds=differs)

    async def _stops(self, study: Study, experiment: Experiment) -> dict[str, Stop]:
        """Each treatment's stop, with the defaults of the task as its runs knew it."""
        stops = {}
        for treatment, task in study.tasks.items():
            first = next(run for run in study.runs.values() if run["treatment"] == treatment)
            plan = await self._store.call(Store.plan, first["id"])
            stops[treatment] = experiment.settings(
                treatment, plan.task if plan else task.outline()
            ).stop
        return stops

    async def _move(self, study: Study, runs: list[RunStatus], phase: Phase) -> None:
        moved: list[RunStatus] = [with_wait(run | {"status": phase}, None) for run in runs]
        await self._store.call(Store.save, moved)
        study.line_up(moved)

    @asynccontextmanager
    async def _holding(self, key: str, event: str) -> AsyncIterator[Study]:
        """The study, with no other command at work and none of its runs starting."""
        async with self._turn:
            study = await self._coordinator.load(await self._coordinator.find(key))
            study.held = True
            try:
                yield study
                log.info(f"study {event}", study=study.id)
            finally:
                study.held = False
                self._coordinator.settle(study)


def _without_stale_error(run: RunStatus) -> RunStatus:
    keeps_it = run["status"] == "paused" and run["failed_evaluations"]
    return run if keeps_it else run | {"error": None}


def _new_study(id: str, experiment: Experiment) -> StudyStatus:
    tasks = {name: experiment.task_of(name) for name in experiment.treatment_names}
    runs: list[RunStatus] = []
    for replicate in range(experiment.replicates):
        seed = replicate_seed(experiment.seed, replicate)
        for treatment, task in tasks.items():
            runs.append(queued_run(f"{id}-{len(runs)}", treatment, replicate, seed, task.offer))
    created = datetime.now(UTC).isoformat(timespec="milliseconds")
    return study_status(id, experiment.name or next(iter(tasks.values())).name, created, runs)
