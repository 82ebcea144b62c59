"""Starting and stopping the coordinator's parts."""

import asyncio
import ipaddress
import re
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import structlog
from aiohttp import web

from cladon.protocol import limits
from cladon.protocol.connection import ClientFile, WorkerFile
from cladon.protocol.errors import InputError
from cladon.server.coordinator import Coordinator
from cladon.server.credentials import Credentials, bracketed
from cladon.server.dispatch.dispatcher import Dispatcher
from cladon.server.http import tls
from cladon.server.http.application import http_runner
from cladon.server.http.door import Door
from cladon.server.listening import allow_many_sockets, bind_port, listen, resolve
from cladon.server.storekeeper import Storekeeper

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    state: Path
    host: str = "127.0.0.1"
    port: int | None = None  # None: the folder's last port if it is free, or else any
    worker_port: int | None = None
    advertise: str | None = None
    batch_size: int | None = None
    worker_timeout: float = limits.SILENCE_SECONDS
    tls: bool | None = None  # None: unless it listens on loopback alone
    tls_cert: Path | None = None
    tls_key: Path | None = None
    new_token: bool = False
    new_keys: bool = False
    url: str | None = None  # for client.json, when a proxy stands in between
    private: bool = False  # started by `cladon run`, with its one worker


@asynccontextmanager
async def serving(options: ServiceOptions) -> AsyncIterator[Coordinator]:
    """A coordinator that listens and has written its connection files. Leaving saves its runs."""
    family, address = resolve(options.host)
    everywhere = ipaddress.ip_address(address).is_unspecified
    host = options.advertise or (socket.gethostname() if everywhere else options.host)
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", host):
        raise InputError(f'--advertise takes a host\'s name or address alone, not "{host}".')
    names = {host, options.host, socket.gethostname(), "localhost", "127.0.0.1", "::1"}
    if options.url:
        if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?/?", options.url):
            raise InputError(f'--url must be like https://cladon.example.org, not "{options.url}".')
        try:
            names.add(urlsplit(options.url).hostname or host)
        except ValueError as error:
            raise InputError(f"--url has no IPv6 address in its brackets: {error}.") from None
    allow_many_sockets()
    async with AsyncExitStack() as stack:
        store = Storekeeper(options.state)
        stack.callback(store.close)
        _hide_secrets_from_git(options.state)
        credentials = Credentials.of(
            options.state, new_token=options.new_token, new_keys=options.new_keys
        )
        encryption, fingerprint = _encryption(options, address, names)

        dispatcher = Dispatcher(
            credentials, options.batch_size, options.worker_timeout, private=options.private
        )
        stack.callback(dispatcher.close)
        listener = bind_port(
            lambda port: listen(family, address, port),
            "--port",
            options.port,
            credentials.port,
        )
        stack.callback(listener.close)
        worker_port = bind_port(
            lambda port: dispatcher.bind(address, port),
            "--worker-port",
            options.worker_port,
            credentials.worker_port,
        )
        coordinator = Coordinator(store, dispatcher)
        await coordinator.resume()

        runner = http_runner(coordinator, Door(credentials.token, names, options.url))
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, ssl_context=encryption).start()
        port = listener.getsockname()[1]
        url = f"{'https' if encryption else 'http'}://{bracketed(host)}:{port}"
        client = ClientFile(
            url=options.url or url,
            token=credentials.token,
            fingerprint=None if options.url else fingerprint,
        )
        credentials.publish(options.state, host, port, worker_port)
        client.write(options.state)
        log.info("listening", url=url, worker_port=worker_port)

        async with asyncio.TaskGroup() as actors:
            dispatching = actors.create_task(dispatcher.work())
            try:
                yield coordinator
            finally:
                await coordinator.stop()
                dispatching.cancel()


def _encryption(
    options: ServiceOptions, address: str, names: set[str]
) -> tuple[ssl.SSLContext | None, str | None]:
    """How HTTP is encrypted, and the certificate's fingerprint if it is the folder's own."""
    if options.tls_key and not options.tls_cert:
        raise InputError("--tls-key needs --tls-cert.")
    if options.tls_cert and options.tls is False:
        raise InputError("--tls-cert and --no-tls contradict each other: leave one out.")
    if options.tls_cert:
        return tls.context(options.tls_cert, options.tls_key), None
    if options.tls or (options.tls is None and not ipaddress.ip_address(address).is_loopback):
        return tls.own_certificate(options.state, names, renew=options.new_token)
    return None, None


def _hide_secrets_from_git(state: Path) -> None:
    """A state folder often lies in a repository. A user's own .gitignore is only added to."""
    path = state / ".gitignore"
    names = Credentials.filename, ClientFile.filename, WorkerFile.filename, tls.KEY
    with suppress(OSError), path.open("a+", errors="replace") as file:  # the disk may be full
        file.seek(0)
        listed = file.read().split()
        if missing := [name for name in names if f"/{name}" not in listed]:
            file.write("\n" * bool(listed) + "".join(f"/{name}\n" for name in missing))
