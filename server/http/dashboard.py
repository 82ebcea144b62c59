"""The dashboard's routes: signing in, its files, and the analyses that it shows."""

import asyncio
from collections.abc import AsyncIterator
from importlib.resources import files

from aiohttp import web

from cladon.protocol import limits
from cladon.server.dashboard.desk import Desk
from cladon.server.http.door import LOGIN_PATH, respond, signed_out
from cladon.server.http.routing import COORDINATOR, route, study_id
from cladon.server.http.sessions import Sessions

SESSIONS = web.AppKey("sessions", Sessions)
_VIEWS, _REPORTS = web.AppKey("views", Desk), web.AppKey("reports", Desk)

_MEDIA = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
# The page's own policy names what it needs. The sandbox takes our origin away from it.
_REPORT_POLICY = "sandbox allow-downloads; frame-ancestors 'none'"


async def desks(app: web.Application) -> AsyncIterator[None]:
    """Two, so that the curves keep moving while a report is written."""
    folder = await app[COORDINATOR].store.call(lambda store: store.path.parent)
    app[_VIEWS], app[_REPORTS] = Desk(folder), Desk(folder)
    yield
    await app[_VIEWS].close()
    await app[_REPORTS].close()


@route("POST", "/api/dashboard", dict[str, str])
async def invite(request: web.Request) -> web.Response:
    """A path that signs one browser in to the dashboard."""
    return respond({"path": f"{LOGIN_PATH}?code={request.app[SESSIONS].invite()}"})


@route("GET", LOGIN_PATH, "text/html", status=303)
async def login(request: web.Request) -> web.Response:
    """Needs no token. Trades the query's one-time code for the dashboard's cookie and key."""
    sessions = request.app[SESSIONS]
    # A program that only looks at a link must not use it up.
    cookie = sessions.redeem(request.query.get("code", "")) if request.method == "GET" else None
    if cookie is None:
        return signed_out("This link has been used, or has expired.")
    response = web.Response(status=303, headers={"Location": f"/#key={sessions.key(cookie)}"})
    response.set_cookie(
        sessions.cookie_name,
        cookie,
        max_age=limits.SESSION_SECONDS,
        httponly=True,
        samesite="Strict",
        secure=request.secure,
    )
    return response


@route("GET", "/", "text/html")
async def dashboard(request: web.Request) -> web.Response:
    """The dashboard's page."""
    return await asyncio.to_thread(_static, "index.html")


@route("GET", "/static/{name}", "*/*")
async def static(request: web.Request) -> web.Response:
    """The dashboard's scripts and styles."""
    return await asyncio.to_thread(_static, request.match_info["name"])


def _static(name: str) -> web.Response:
    for file in (files("cladon.server.dashboard") / "static").iterdir():
        if file.name == name and (media := _MEDIA.get(name.rpartition(".")[2])):
            return web.Response(body=file.read_bytes(), content_type=media, charset="utf-8")
    raise web.HTTPNotFound(text="The dashboard has no such file.")


@route("GET", "/api/studies/{study}/view", dict[str, object])
async def view(request: web.Request) -> web.Response:
    """What the dashboard draws. Its shape may change from release to release."""
    return await _analysis(request, _VIEWS, "view", "application/json")


@route("GET", "/api/studies/{study}/report.html", "text/html")
async def report_page(request: web.Request) -> web.Response:
    """The study's report, as one page."""
    response = await _analysis(request, _REPORTS, "page", "text/html")
    response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response


@route("GET", "/api/studies/{study}/report.zip", "application/zip")
async def report_archive(request: web.Request) -> web.Response:
    """The report with its figures and numbers."""
    return await _analysis(request, _REPORTS, "zip", "application/zip")


async def _analysis(
    request: web.Request, desk: web.AppKey[Desk], kind: str, media: str
) -> web.Response:
    id = await study_id(request)
    study = await request.app[COORDINATOR].status(id)
    # A running study's answer is soon out of date anyway. Any other's must be its last word.
    evaluations = sum(run["evaluations"] for run in study["runs"])
    version = None if study["status"] == "running" else (study["status"], evaluations)
    status, body = await request.app[desk].ask(kind, id, version)
    return web.Response(
        status=status, body=body, content_type=media if status == 200 else "application/json"
    )
