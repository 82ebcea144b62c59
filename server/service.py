"""Starting and stopping the coordinator's parts."""

import asyncio
import ipaddress
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import structlog
import zmq
from aiohttp import web

from cladon.protocol.errors import InputError
from cladon.server.api import application
from cladon.server.coordinator import Coordinator
from cladon.server.credentials import Credentials, bracketed
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.storekeeper import Storekeeper

log = structlog.get_logger()

Bound = TypeVar("Bound")


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    state: Path
    host: str = "127.0.0.1"
    port: int | None = None  # None: the folder's last port if it is free, or else any
    worker_port: int | None = None
    advertise: str | None = None
    batch_size: int | None = None


@asynccontextmanager
async def serving(options: ServiceOptions) -> AsyncIterator[Coordinator]:
    """A coordinator that listens and has written its connection files. Leaving saves its runs."""
    family, address = _resolve(options.host)
    async with AsyncExitStack() as stack:
        store = Storekeeper(options.state)
        stack.callback(store.close)
        credentials = Credentials.of(options.state)

        dispatcher = Dispatcher(credentials, options.batch_size)
        stack.callback(dispatcher.close)
        listener = _bind(
            lambda port: socket.create_server((address, port), family=family),
            "--port",
            options.port,
            credentials.port,
        )
        stack.callback(listener.close)
        worker_port = _bind(
            lambda port: dispatcher.bind(address, port),
            "--worker-port",
            options.worker_port,
            credentials.worker_port,
        )
        coordinator = Coordinator(store, dispatcher)
        await coordinator.resume()

        runner = web.AppRunner(
            application(coordinator, credentials.token), access_log=None, shutdown_timeout=2
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        everywhere = ipaddress.ip_address(address).is_unspecified
        host = options.advertise or (socket.gethostname() if everywhere else options.host)
        port = listener.getsockname()[1]
        credentials.publish(options.state, host, port, worker_port)
        log.info("listening", url=f"http://{bracketed(host)}:{port}", worker_port=worker_port)

        async with asyncio.TaskGroup() as actors:
            dispatching = actors.create_task(dispatcher.work())
            try:
                yield coordinator
            finally:
                await coordinator.stop()
                dispatching.cancel()


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        family, *_, address = min(socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f'--host "{host}" is no address or name of this machine.') from None
    return family, str(address[0])


def _bind(bind: Callable[[int], Bound], option: str, asked: int | None, last: int) -> Bound:
    try:
        return bind(last if asked is None else asked)
    except (OSError, zmq.ZMQError) as error:
        why = os.strerror(error.errno or 0)
        if asked is None and last:
            log.warning("the last port is unavailable, so taking another", port=last, why=why)
            return _bind(bind, option, 0, last)
        raise InputError(f"Can't listen there: {why}. Check --host and {option}.") from None
