"""Who may ask, and how much. The server shows where drivers went, so every request passes here first."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pathrank.errors import PathRankError
from pathrank.limits import MOST_URL_BYTES

LEAST_TOKEN_CHARACTERS = 16
COOKIE = "pathrank_token"
# All that pages from an allowed origin may read.
ROUTING_PATHS = "/api/routes", "/route/"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # the address to listen on
    token: str | None = None
    allowed_origins: Sequence[str] = ()

    def __post_init__(self) -> None:
        advice = "`openssl rand -hex 16` makes one."
        if self.token is None and not is_loopback(self.host):
            raise PathRankError(
                f"Others can reach {self.host or 'every address'}, and the server shows drivers' trips. "
                f"Set PATHRANK_TOKEN to a secret that they must send; {advice}"
            )
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{LEAST_TOKEN_CHARACTERS},}}", self.token):
            raise PathRankError(
                f"The token needs at least {LEAST_TOKEN_CHARACTERS} ASCII characters, and no space; {advice}"
            )


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def problem(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> Response:
    """Every error has OSRM's form."""
    return JSONResponse({"code": code, "message": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers(request))
            await send(message)

        answer = self._refusal(request) or self._sign_in(request) or self.app
        # The token is no option of any endpoint.
        options = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        await answer({**scope, "query_string": urlencode(options).encode()}, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        if len(request.scope["path"]) + len(request.scope["query_string"]) > MOST_URL_BYTES:
            return problem(414, "TooBig", f"The limit for a URL is {MOST_URL_BYTES:,} bytes.")
        if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
            return problem(413, "TooBig", "Requests are GETs with no body.", {"Connection": "close"})
        if self.access.token is None:
            # A web page can point its own name at 127.0.0.1, but the browser then sends that name.
            if not is_loopback(re.sub(r":\d*$", "", request.headers.get("host", "")).strip("[]")):
                return problem(400, "InvalidHost", "Ask for localhost, or start the server with a token.")
        elif not any(
            secrets.compare_digest(one.encode(), self.access.token.encode()) for one in _tokens(request)
        ):
            message = "Send the token as `Authorization: Bearer TOKEN`, or add ?token=TOKEN to the URL."
            return problem(401, "Unauthorized", message, {"WWW-Authenticate": "Bearer"})
        return None

    def _sign_in(self, request: Request) -> Response | None:
        """Move the map's token to a cookie, so that a copied link does not carry it."""
        if not (self.access.token and request.scope["path"] == "/" and "token" in request.query_params):
            return None
        response = RedirectResponse("./", 303)
        # Lax, as a link to the map may be followed from another site; no request changes anything.
        response.set_cookie(
            COOKIE, self.access.token, httponly=True, secure=request.scope["scheme"] == "https"
        )
        return response

    def _headers(self, request: Request) -> dict[str, str]:
        path, origin = request.scope["path"], request.headers.get("origin")
        headers = HEADERS | {"Cache-Control": "no-cache" if path.startswith("/static/") else "no-store"}
        if origin and path.startswith(ROUTING_PATHS) and {origin, "*"} & set(self.access.allowed_origins):
            headers["Access-Control-Allow-Origin"] = origin
        return headers


def _tokens(request: Request) -> list[str]:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return [
        bearer if scheme.lower() == "bearer" else "",
        request.query_params.get("token", ""),
        request.cookies.get(COOKIE, ""),
    ]
