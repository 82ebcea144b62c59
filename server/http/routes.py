"""The routes for studies, runs and workers."""

import asyncio
import contextlib
import time

from aiohttp import web

from cladon.networks.champions import champion_document
from cladon.protocol import limits
from cladon.protocol.codec import pack
from cladon.protocol.errors import NotFoundError
from cladon.protocol.experiment import Experiment, Stop
from cladon.protocol.plan import Plan
from cladon.protocol.reading import parse_document, parse_experiment
from cladon.protocol.revision import Resumption
from cladon.protocol.schema import validate
from cladon.protocol.status import (
    UNFINISHED,
    HistoryColumns,
    RunStatus,
    StudyStatus,
    StudySummary,
    WorkerStatus,
)
from cladon.server.checkpoint import population_in
from cladon.server.http.door import dumps, respond
from cladon.server.http.routing import (
    COMMANDS,
    COORDINATOR,
    STREAMS,
    route,
    study_id,
)
from cladon.server.store import Store

MSGPACK = "application/msgpack"
_EVENT_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 5


async def _experiment_in(request: web.Request) -> Experiment:
    return await asyncio.to_thread(parse_experiment, await request.read())


@route("POST", "/api/studies", StudyStatus, body=Experiment, status=201)
async def submit(request: web.Request) -> web.Response:
    """Queue an experiment. With an Idempotency-Key header, doing so twice makes one study."""
    key = request.headers.get("Idempotency-Key")
    return respond(
        await request.app[COMMANDS].submit(await _experiment_in(request), key), status=201
    )


@route("GET", "/api/studies", list[StudySummary])
async def studies(request: web.Request) -> web.Response:
    """Every study, the oldest first."""
    return respond(request.app[COORDINATOR].studies())


@route("GET", "/api/studies/{study}", StudyStatus)
async def study(request: web.Request) -> web.Response:
    """A study with its runs, less their champions."""
    return respond(await request.app[COORDINATOR].status(await study_id(request)))


@route("DELETE", "/api/studies/{study}", dict[str, str])
async def delete(request: web.Request) -> web.Response:
    """Stop a study and remove all that is stored of it."""
    id = await study_id(request)
    await request.app[COMMANDS].delete(id)
    return respond({"deleted": id})


@route("POST", "/api/studies/{study}/pause", StudyStatus)
async def pause(request: web.Request) -> web.Response:
    """Save and stop the unfinished runs until they are resumed."""
    return respond(await request.app[COMMANDS].pause(request.match_info["study"]))


@route("POST", "/api/studies/{study}/resume", StudyStatus, body=Resumption | None)
async def resume(request: web.Request) -> web.Response:
    """Let paused runs go on, and give failed ones another try."""
    body = await request.read()
    asked = validate(Resumption, parse_document(body) if body else {})
    return respond(await request.app[COMMANDS].resume(request.match_info["study"], asked))


@route("POST", "/api/studies/{study}/cancel", StudyStatus)
async def cancel(request: web.Request) -> web.Response:
    """End the unfinished runs, keeping what they have found."""
    return respond(await request.app[COMMANDS].cancel(request.match_info["study"]))


@route("POST", "/api/studies/{study}/extend", StudyStatus, body=Stop)
async def extend(request: web.Request) -> web.Response:
    """Change these keys of stop, so that runs go further. null lifts a limit."""
    stop = parse_document(await request.read())
    return respond(await request.app[COMMANDS].extend(request.match_info["study"], stop))


@route("GET", "/api/studies/{study}/experiment", Experiment)
async def experiment(request: web.Request) -> web.Response:
    """The experiment as it was submitted, with its present stop."""
    stored = await request.app[COORDINATOR].store.call(Store.experiment, await study_id(request))
    return respond(stored.model_dump(exclude_unset=True))


@route("PUT", "/api/studies/{study}/experiment", StudyStatus, body=Experiment)
async def revise(request: web.Request) -> web.Response:
    """Replace the experiment with one that differs only in what a study may change."""
    revised = await _experiment_in(request)
    return respond(await request.app[COMMANDS].revise(request.match_info["study"], revised))


@route("GET", "/api/studies/{study}/champions", dict[str, dict[str, object] | None])
async def champions(request: web.Request) -> web.Response:
    """Each run's champion, by the run's id."""
    store = request.app[COORDINATOR].store
    return respond(await store.call(Store.champions, await study_id(request)))


@route("GET", "/api/studies/{study}/recent-champions", dict[str, list[list[object]]])
async def recent_champions(request: web.Request) -> web.Response:
    """Each run's stored champion and an active run's latest ones, as [fitness, network] pairs."""
    coordinator, id = request.app[COORDINATOR], await study_id(request)
    active = coordinator.live[id].active if id in coordinator.live else {}
    recent = {run: list(own.run.champions) for run, own in active.items()}
    found = await coordinator.store.call(Store.scored_champions, id)

    def add_recent() -> None:
        for run, champions in recent.items():
            found.setdefault(run, []).extend(
                (float(row["fitness"][0]), champion_document(plan, row)) for plan, row in champions
            )

    await asyncio.to_thread(add_recent)
    return respond(found)


@route("GET", "/api/studies/{study}/events", "text/event-stream")
async def events(request: web.Request) -> web.StreamResponse:
    """The study's status with every run, then with the runs that changed, until it ends."""
    coordinator, id = request.app[COORDINATOR], await study_id(request)
    if request.app[STREAMS].locked():
        raise web.HTTPTooManyRequests(text=f"{limits.STREAMS:,} streams are open: the limit.")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    sent: dict[str, RunStatus] = {}
    sent_at = time.monotonic()
    async with request.app[STREAMS]:
        await response.prepare(request)
        live = coordinator.live.get(id)
        with contextlib.suppress(ConnectionError, NotFoundError):
            while not coordinator.stopping and request.transport:
                status = live.status() if live else await coordinator.status(id)
                status["runs"] = [run for run in status["runs"] if sent.get(run["id"]) is not run]
                if status["runs"] or time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                    await response.write(f"data: {dumps(status)}\n\n".encode())
                    sent.update((run["id"], run) for run in status["runs"])
                    sent_at = time.monotonic()
                if live is None or status["status"] not in UNFINISHED:
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(live.ended.wait(), _EVENT_SECONDS)
    return response


@route("GET", "/api/runs/{run}/plan", Plan | None)
async def plan(request: web.Request) -> web.Response:
    """The run's settings with their defaults, its task's description and its seed."""
    stored = await request.app[COORDINATOR].plan(request.match_info["run"])
    return respond(stored and stored.model_dump(mode="json"))


@route("GET", "/api/runs/{run}/history", HistoryColumns)
async def history(request: web.Request) -> web.Response:
    """The run's history as columns, with null between samples."""
    store = request.app[COORDINATOR].store
    return respond(await store.call(Store.history, request.match_info["run"]))


@route("GET", "/api/runs/{run}/population", MSGPACK)
async def population(request: web.Request) -> web.Response:
    """The run's population as a table of arrays. With ?digest=, only while it has that digest."""
    store, run = request.app[COORDINATOR].store, request.match_info["run"]
    saved = await store.call(Store.state, run, request.query.get("digest"))
    packed = await asyncio.to_thread(lambda: pack(population_in(saved)))
    return web.Response(body=packed, content_type=MSGPACK)


@route("GET", "/api/runs/{run}/arrays", MSGPACK)
async def arrays(request: web.Request) -> web.Response:
    """What the task recorded about the run's champion. It takes ?digest= too."""
    store, run = request.app[COORDINATOR].store, request.match_info["run"]
    stored = await store.call(Store.arrays, run, request.query.get("digest"))
    return web.Response(body=pack(stored), content_type=MSGPACK)


@route("GET", "/api/workers", list[WorkerStatus])
async def workers(request: web.Request) -> web.Response:
    """Every connected worker."""
    return respond(request.app[COORDINATOR].dispatcher.workers())
