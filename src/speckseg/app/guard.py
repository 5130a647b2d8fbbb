"""Who may talk to the server: only its own page, on this machine, with the token."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

TOKEN_PATH = "/api/token"

# Any port, since an SSH tunnel may change it. A name that an outsider's DNS points here is refused.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Tokens:
    def __init__(self) -> None:
        self.lasting = secrets.token_urlsafe(24)
        self.for_launch: str | None = secrets.token_urlsafe(24)
        """Other users can read a browser's command line, so this one only buys the lasting one, once."""

    def admit(self, authorisation: str, path: str) -> bool:
        if path == TOKEN_PATH and self.for_launch and _is_bearer(authorisation, self.for_launch):
            self.for_launch = None
            return True
        return _is_bearer(authorisation, self.lasting)


class Guard:
    """The page's own files need no token. They hold nothing of the data."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"message": "Only this app's own page, on this machine, is answered."}, 403)
        path = scope["path"]
        if path.startswith("/api") and not self._tokens.admit(headers.get("authorization", ""), path):
            return JSONResponse({"message": "Open the address that 'speckseg label' printed, token and all."}, 401)
        return None


def _is_bearer(authorisation: str, token: str) -> bool:
    return secrets.compare_digest(authorisation.encode(), f"Bearer {token}".encode())
