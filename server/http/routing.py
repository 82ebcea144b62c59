"""How a handler becomes a route. Its docstring and types also make the OpenAPI description."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from aiohttp import web

from cladon.server.commands import Commands
from cladon.server.coordinator import Coordinator
from cladon.server.http.door import Handler

COORDINATOR = web.AppKey("coordinator", Coordinator)
COMMANDS = web.AppKey("commands", Commands)
STREAMS = web.AppKey("streams", asyncio.Semaphore)


class Route(NamedTuple):
    method: str
    path: str
    handler: Handler
    answer: object  # the type of its JSON, or another media type
    body: object
    status: int


ROUTES: list[Route] = []


def route(
    method: str, path: str, answer: object, body: object = None, status: int = 200
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, path, handler, answer, body, status))
        return handler

    return register


async def study_id(request: web.Request) -> str:
    return await request.app[COORDINATOR].find(request.match_info["study"])
