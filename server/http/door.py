"""Who may ask: every request passes here, and every refusal leaves from here."""

import functools
import hmac
import ipaddress
import json
from collections.abc import Awaitable, Callable, Collection
from urllib.parse import urlsplit

from aiohttp import web

from cladon.protocol.errors import InputError, NotFoundError
from cladon.protocol.status import API_HEADER, API_VERSION
from cladon.server.database import BusyError, StoreError
from cladon.server.http.sessions import Sessions

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

dumps = functools.partial(json.dumps, allow_nan=False)
respond = functools.partial(web.json_response, dumps=dumps)

LOGIN_PATH = "/login"
OPEN_PATHS = {"/healthz", LOGIN_PATH}
_PAGE_FILES = {"/", "/static/{name}"}
_BROWSERS_COMMANDS = {f"/api/studies/{{study}}/{name}" for name in ("pause", "resume", "cancel")}


def refusal(status: int, error: str | None) -> web.Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return respond({"error": error}, status=status, headers=headers)


def signed_out(why: str) -> web.Response:
    """A page for a browser that sent no valid cookie.

    A browser that follows a link from another site withholds its cookie, but does send it for this
    page's script. So the script loads only if the browser is signed in, and opens the dashboard.
    """
    page = (
        '<!doctype html><title>Cladon</title><script src="/static/redirect.js"></script>'
        f"<h1>Cladon</h1><p>{why} For a new link, run:</p>"
        "<pre>cladon dashboard --connect STATE/client.json</pre>"
    )
    headers = {"WWW-Authenticate": "Bearer"}
    return web.Response(status=401, text=page, content_type="text/html", headers=headers)


class Door:
    def __init__(self, token: str, names: Collection[str], proxy_url: str | None = None) -> None:
        """`names` are those by which this coordinator may be addressed.

        A proxy may replace a request's Host, which then differs from the Origin of our own page.
        So the origin of `proxy_url` is accepted too, and no other.
        """
        self._proxy_origin = _origin(proxy_url) if proxy_url else None
        self._header = f"Bearer {token}".encode()
        self._names = {name.lower() for name in names}
        self.sessions = Sessions(token)

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (refused := self._refuse(request)) is not None:
            return refused
        try:
            return await handler(request)
        except InputError as error:
            return refusal(404 if isinstance(error, NotFoundError) else 400, str(error))
        except StoreError as error:
            return refusal(503 if isinstance(error, BusyError) else 507, str(error))
        except web.HTTPError as error:
            return refusal(error.status, error.text)

    def _refuse(self, request: web.Request) -> web.Response | None:
        host = request.headers.get("Host", "")
        if not self._is_ours(host):
            return refusal(403, "This coordinator doesn't go by that name. See its --advertise.")
        origins = (None, f"http://{host}", f"https://{host}", self._proxy_origin)
        if request.headers.get("Origin") not in origins:
            return refusal(
                403,
                "Pages from other sites can't use this coordinator. If it is behind a proxy, give"
                " the proxy's address to cladon serve as --url.",
            )
        if request.path not in OPEN_PATHS and not self._is_authorized(request):
            if not self._is_signed_in(request):
                if request.path == "/":
                    return signed_out("This browser isn't signed in.")
                return refusal(401, "The token is missing or wrong. Use the current client.json.")
            if not _is_for_browsers(request):
                return refusal(403, "The dashboard can only read, pause, resume and cancel.")
        if (version := request.headers.get(API_HEADER, API_VERSION)) != API_VERSION:
            return refusal(
                400,
                f"The client speaks protocol version {version[:20]!a}, and this coordinator speaks"
                f" {API_VERSION}. Install the same release of Cladon on both.",
            )
        return None

    def _is_authorized(self, request: web.Request) -> bool:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        return hmac.compare_digest(given, self._header)

    def _is_signed_in(self, request: web.Request) -> bool:
        cookie = request.cookies.get(self.sessions.cookie_name, "")
        if _resource(request) in _PAGE_FILES:
            return self.sessions.admits(cookie)
        return self.sessions.unlocks(cookie, request.query.get("key", ""))

    def _is_ours(self, host: str) -> bool:
        """A hostile page can point a name of its own at us, but it can't own an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name) is not None
        except ValueError:
            return False


def _origin(url: str) -> str:
    """As a browser writes it: in lower case, and without the scheme's default port."""
    parts = urlsplit(url.lower())
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(default_port)}"


def _is_for_browsers(request: web.Request) -> bool:
    """A cookie goes along unasked, so a command must also name our own page as its origin."""
    if request.method in ("GET", "HEAD"):
        return True
    return "Origin" in request.headers and _resource(request) in _BROWSERS_COMMANDS


def _resource(request: web.Request) -> str | None:
    resource = request.match_info.route.resource
    return resource.canonical if resource else None
