"""The routes behind their door, as an aiohttp application."""

import asyncio
import logging

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from cladon.protocol import limits
from cladon.protocol.status import API_HEADER, API_VERSION
from cladon.server.commands import Commands
from cladon.server.coordinator import Coordinator
from cladon.server.http import dashboard, monitoring, openapi, routes  # noqa: F401 - these add routes
from cladon.server.http.door import Door
from cladon.server.http.routing import COMMANDS, COORDINATOR, ROUTES, STREAMS

log = structlog.get_logger()

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)


class _HttpErrors(logging.Handler):
    """aiohttp quotes a request that it can't parse, and the token may be in that quote."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, HttpProcessingError):
            log.warning("dropped a malformed request", why=type(error).__name__)
        else:
            log.error("request failed", exc_info=error)


def http_runner(coordinator: Coordinator, door: Door) -> web.AppRunner:
    app = web.Application(middlewares=[door.guard], client_max_size=limits.EXPERIMENT_BYTES)
    app[COORDINATOR], app[COMMANDS] = coordinator, Commands(coordinator)
    app[STREAMS] = asyncio.Semaphore(limits.STREAMS)
    app[dashboard.SESSIONS] = door.sessions
    app.cleanup_ctx.append(dashboard.desks)
    app.add_routes(web.route(one.method, one.path, one.handler) for one in ROUTES)
    app.on_response_prepare.append(_add_headers)
    errors = logging.Logger("http", logging.WARNING)
    errors.addHandler(_HttpErrors())
    return web.AppRunner(app, access_log=None, logger=errors, shutdown_timeout=2)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers[API_HEADER] = API_VERSION
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers.setdefault("Content-Security-Policy", _POLICY)
    response.headers.setdefault("Cache-Control", "no-store")
    if response.content_type == "text/event-stream":
        response.headers["X-Accel-Buffering"] = "no"  # or nginx holds events until its buffer fills
