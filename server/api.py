"""The HTTP API. docs/http.md describes each route."""

import asyncio
import contextlib
import functools
import hmac
import json
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from cladon.protocol import limits
from cladon.protocol.codec import pack
from cladon.protocol.errors import InputError, NotFoundError
from cladon.protocol.reading import parse_experiment
from cladon.protocol.status import UNFINISHED, RunStatus
from cladon.server.coordinator import Coordinator
from cladon.server.store import Store

COORDINATOR = web.AppKey("coordinator", Coordinator)
TOKEN = web.AppKey("token", str)

_EVENT_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 5

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
routes = web.RouteTableDef()
dumps = functools.partial(json.dumps, allow_nan=False)
respond = functools.partial(web.json_response, dumps=dumps)


def application(coordinator: Coordinator, token: str) -> web.Application:
    app = web.Application(middlewares=[_guard], client_max_size=limits.EXPERIMENT_BYTES)
    app[COORDINATOR], app[TOKEN] = coordinator, token
    app.add_routes(routes)
    return app


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Ask for the token, and give every refusal as JSON."""
    given = request.headers.get("Authorization", "").encode(errors="replace")
    if not hmac.compare_digest(given, f"Bearer {request.app[TOKEN]}".encode()):
        error = "The token is missing or wrong. Use the coordinator's current client.json."
        return respond({"error": error}, status=401, headers={"WWW-Authenticate": "Bearer"})
    try:
        return await handler(request)
    except InputError as error:
        status = 404 if isinstance(error, NotFoundError) else 400
        return respond({"error": str(error)}, status=status)
    except web.HTTPClientError as error:
        return respond({"error": error.text}, status=error.status)


async def _study_id(request: web.Request) -> str:
    return await request.app[COORDINATOR].find(request.match_info["study"])


@routes.post("/api/studies")
async def submit(request: web.Request) -> web.Response:
    experiment = await asyncio.to_thread(parse_experiment, await request.read())
    return respond(await request.app[COORDINATOR].submit(experiment), status=201)


@routes.get("/api/studies")
async def studies(request: web.Request) -> web.Response:
    return respond(await request.app[COORDINATOR].studies())


@routes.get("/api/studies/{study}")
async def study(request: web.Request) -> web.Response:
    return respond(await request.app[COORDINATOR].status(await _study_id(request)))


@routes.post("/api/studies/{study}/cancel")
async def cancel(request: web.Request) -> web.Response:
    return respond(await request.app[COORDINATOR].cancel(request.match_info["study"]))


@routes.get("/api/studies/{study}/experiment")
async def experiment(request: web.Request) -> web.Response:
    stored = await request.app[COORDINATOR].store.call(Store.experiment, await _study_id(request))
    return respond(stored.model_dump(exclude_unset=True))


@routes.get("/api/studies/{study}/champions")
async def champions(request: web.Request) -> web.Response:
    store = request.app[COORDINATOR].store
    return respond(await store.call(Store.champions, await _study_id(request)))


@routes.get("/api/studies/{study}/events")
async def events(request: web.Request) -> web.StreamResponse:
    """The study's status with every run, then with the runs that changed, until it ends."""
    coordinator, id = request.app[COORDINATOR], await _study_id(request)
    live = coordinator.live.get(id)
    response = web.StreamResponse(
        headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"}
    )
    await response.prepare(request)
    sent: dict[str, RunStatus] = {}
    sent_at = time.monotonic()
    with contextlib.suppress(ConnectionError):
        while not coordinator.stopping:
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


@routes.get("/api/runs/{run}/plan")
async def plan(request: web.Request) -> web.Response:
    stored = await request.app[COORDINATOR].store.call(Store.plan, request.match_info["run"])
    return respond(stored and stored.model_dump(mode="json"))


@routes.get("/api/runs/{run}/history")
async def history(request: web.Request) -> web.Response:
    store = request.app[COORDINATOR].store
    return respond(await store.call(Store.history, request.match_info["run"]))


@routes.get("/api/runs/{run}/population")
async def population(request: web.Request) -> web.Response:
    stored = await request.app[COORDINATOR].store.call(Store.population, request.match_info["run"])
    return web.Response(body=pack(stored), content_type="application/msgpack")


@routes.get("/api/runs/{run}/arrays")
async def arrays(request: web.Request) -> web.Response:
    stored = await request.app[COORDINATOR].store.call(Store.arrays, request.match_info["run"])
    return web.Response(body=pack(stored), content_type="application/msgpack")


@routes.get("/api/workers")
async def workers(request: web.Request) -> web.Response:
    return respond(request.app[COORDINATOR].dispatcher.workers())
