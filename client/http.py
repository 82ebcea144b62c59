"""The coordinator's HTTP API, as coroutines."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote

import aiohttp

from cladon.protocol.connection import ClientFile
from cladon.protocol.errors import CladonError, InputError, NotFoundError, UnreachableError
from cladon.protocol.status import API_HEADER, API_VERSION, UNFINISHED, StudyStatus

if TYPE_CHECKING:
    from cladon.protocol.champion import ScoredChampion
    from cladon.protocol.reading import Source

PATIENCE_SECONDS = 600.0

# No total: a study can take weeks, and its stream says something every few seconds.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=120)
_LONGEST_EVENT = 2**27


class Http:
    """Each request has its own connection, so results stay readable with nothing left open."""

    def __init__(self, path: Path) -> None:
        self._path = ClientFile.locate(path).absolute()
        self._file = ClientFile.read(path)

    @property
    def url(self) -> str:
        return self._file.url

    async def get(self, *path: str, **query: str) -> Any:
        async with self._request("GET", path, query=query) as response:
            if response.content_type == "application/msgpack":
                from cladon.protocol.codec import unpack  # numpy, which a status doesn't need

                return unpack(await response.read())
            return await response.json()

    async def command(
        self, *path: str, body: str | None = None, method: str = "POST", key: str | None = None
    ) -> StudyStatus:
        async with self._request(method, ("studies", *path), body, key) as response:
            return cast(StudyStatus, await response.json())

    async def submit(
        self, experiment: Source, changes: Mapping[str, object], key: str | None
    ) -> StudyStatus:
        from cladon.protocol.reading import read_submission

        body = read_submission(experiment, **changes).model_dump_json(exclude_unset=True)
        return await self.command(body=body, key=key)

    async def revise(self, study: str, experiment: Source) -> StudyStatus:
        from cladon.protocol.reading import read_experiment

        body = read_experiment(experiment).model_dump_json(exclude_unset=True)
        return await self.command(study, "experiment", body=body, method="PUT")

    async def extend(self, study: str, stop: Mapping[str, float | None]) -> StudyStatus:
        return await self.command(study, "extend", body=json.dumps(stop, default=float))

    async def resume(self, study: str, **asked: float | None) -> StudyStatus:
        return await self.command(study, "resume", body=json.dumps(asked, default=float))

    async def recent_champions(self, study: str) -> dict[str, list[ScoredChampion]]:
        return dict(await self.get("studies", study, "recent-champions"))

    async def dashboard(self) -> str:
        async with self._request("POST", ("dashboard",)) as response:
            return f"{self.url.rstrip('/')}{(await response.json())['path']}"

    async def study(self, key: str) -> StudyStatus:
        if not key.strip("."):  # a URL would read these as folders
            raise NotFoundError(f'"{key}" can\'t name a study. Use its id.')
        return cast(StudyStatus, await self.get("studies", key))

    async def wait(self, study: str, patience: float) -> StudyStatus:
        runs = {}
        async for status in self.follow(study, patience):
            runs.update({run["id"]: run for run in status["runs"]})
        return status | {"runs": list(runs.values())}

    async def follow(self, study: str, patience: float) -> AsyncGenerator[StudyStatus]:
        """The study's events to its end, riding out an absence of up to `patience` seconds."""
        heard = time.monotonic()
        while True:
            try:
                async with self._request("GET", ("studies", study, "events")) as response:
                    async for line in response.content:
                        if line.startswith(b"data: ") and line.endswith(b"\n"):
                            status: StudyStatus = json.loads(line[6:])
                            yield status
                            if status["status"] not in UNFINISHED:
                                return
                            heard = time.monotonic()
                    raise UnreachableError(f"The coordinator at {self.url} has stopped.")
            except UnreachableError:
                if time.monotonic() - heard >= patience:
                    raise
            await asyncio.sleep(0.5)
            if self._path.exists():
                self._file = ClientFile.read(self._path)  # it may have come back elsewhere

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: tuple[str, ...],
        body: str | None = None,
        key: str | None = None,
        query: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = f"{self.url.rstrip('/')}/api/" + "/".join(quote(part, safe="") for part in path)
        headers = {
            "Authorization": f"Bearer {self._file.token}",
            "Content-Type": "application/json",
            API_HEADER: API_VERSION,
            **({"Idempotency-Key": quote(key)} if key else {}),
        }
        pinned = self._file.fingerprint
        trust = aiohttp.Fingerprint(bytes.fromhex(pinned)) if pinned else True
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, read_bufsize=_LONGEST_EVENT) as session,
                session.request(
                    method,
                    url,
                    params=query,
                    data=body,
                    headers=headers,
                    allow_redirects=False,
                    ssl=trust,
                ) as response,
            ):
                if response.status >= 300:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ServerFingerprintMismatch, aiohttp.ClientConnectorCertificateError):
            raise InputError(
                f"The certificate at {self.url} isn't trusted, so nothing was sent. Use the current"
                " client.json or, for a private authority, set SSL_CERT_FILE."
            ) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnreachableError(
                f"No coordinator answers at {self.url} ({type(error).__name__}). Start it with:"
                f" cladon serve --state {self._path.parent}"
            ) from None


async def _refusal(response: aiohttp.ClientResponse) -> CladonError:
    if response.content_type != "application/json":
        return CladonError(f"{response.url} answered {response.status} {response.reason}.")
    kinds = {400: InputError, 401: InputError, 403: InputError, 404: NotFoundError, 413: InputError}
    return kinds.get(response.status, CladonError)((await response.json())["error"])
