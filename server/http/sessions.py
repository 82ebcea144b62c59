"""How a browser gets in without the token: a link that works once, and sets a cookie."""

import hmac
import secrets
import time

from cladon.protocol import limits


class Sessions:
    """A cookie is its expiry, signed with the token. It outlasts a restart but not a new token.

    Browsers send a cookie to every port of its host, so alone it opens only the page's own files.
    The rest takes its key too, which the page keeps in storage that no other port can read.
    """

    def __init__(self, token: str) -> None:
        self._key = token.encode()
        self._codes: dict[str, float] = {}  # with their expiry
        # Cookies ignore ports, so two coordinators on one host need different names.
        self.cookie_name = f"cladon-{self._sign('name')[:8]}"

    def invite(self) -> str:
        if len(self._codes) >= limits.UNUSED_LINKS:
            del self._codes[next(iter(self._codes))]
        code = secrets.token_urlsafe(24)
        self._codes[code] = time.time() + limits.LINK_SECONDS
        return code

    def redeem(self, code: str) -> str | None:
        """The cookie's value, if this is the code's first use and in time."""
        if self._codes.pop(code, 0) < time.time():
            return None
        expiry = str(int(time.time()) + limits.SESSION_SECONDS)
        return f"{expiry}.{self._sign(expiry)}"

    def admits(self, cookie: str) -> bool:
        expiry, _, signature = cookie.partition(".")
        signed = cookie.isascii() and hmac.compare_digest(signature, self._sign(expiry))
        return signed and expiry.isdigit() and int(expiry) > time.time()

    def key(self, cookie: str) -> str:
        return self._sign(f"key of {cookie}")

    def unlocks(self, cookie: str, key: str) -> bool:
        return self.admits(cookie) and key.isascii() and hmac.compare_digest(key, self.key(cookie))

    def _sign(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()
