"""Who may ask, and how much. The server shows where drivers went, so every request passes here first."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pathrank.errors import PathRankError
from pathrank.limits import MOST_REQUEST_BYTES

LEAST_TOKEN_CHARACTERS = 16
STATIC = Path(__file__).parent / "static"
# What a monitor asks, and what the page that asks for the token is made of.
PUBLIC_PATHS = "/health", "/static/sign-in.js", "/static/style.css", "/static/icon.svg"
# All that the routing token opens, and that pages from an allowed origin may read.
ROUTING_PATHS = "/api/routes", "/api/tour", "/route/", "/table/", "/nearest/", "/match/"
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
    routing_token: str | None = None  # it opens only ROUTING_PATHS

    def __post_init__(self) -> None:
        advice = "`openssl rand -hex 16` makes one."
        if not self.is_closed and not is_loopback(self.host):
            raise PathRankError(
                f"Others can reach {self.host or 'every address'}, and the server shows drivers' trips. "
                f"Set PATHRANK_TOKEN to a secret that they must send; {advice}"
            )
        for token in self.token, self.routing_token:
            if token is not None and not re.fullmatch(rf"[!-~]{{{LEAST_TOKEN_CHARACTERS},}}", token):
                raise PathRankError(
                    f"A token needs at least {LEAST_TOKEN_CHARACTERS} ASCII characters, and no space; {advice}"
                )
        if self.token is not None and self.token == self.routing_token:
            raise PathRankError(f"The routing token must differ from the one that opens everything; {advice}")
        for origin in self.allowed_origins:
            if not re.fullmatch(r"\*|null|[\w+.-]+://[^\s/*]+", origin):
                raise PathRankError(f"{origin!r} is not an origin. Write it like https://maps.example.org.")

    @property
    def is_closed(self) -> bool:
        return self.token is not None or self.routing_token is not None

    @property
    def cookie(self) -> tuple[str, str]:
        """Its name and value. Browsers share cookies among a host's ports, so each token has its own name."""
        digest = hmac.new((self.token or "").encode(), b"cookie", "sha256").hexdigest()
        return f"pathrank_{digest[:12]}", digest[12:]


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_among(secret: str, given: Sequence[str]) -> bool:
    return any(secrets.compare_digest(one.encode(), secret.encode()) for one in given)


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

        answer = (
            self._refusal(request)
            or self._preflight(request)
            or self._demand_for_token(request)
            or self._sign_in(request)
            or self.app
        )
        # The token is no option of any endpoint.
        options = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
        scope["query_string"] = urlencode(options).encode()
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        if len(request.scope["path"]) + len(request.scope["query_string"]) > MOST_REQUEST_BYTES:
            return problem(414, "TooBig", f"The limit for a URL is {MOST_REQUEST_BYTES:,} bytes.")
        most_bytes = MOST_REQUEST_BYTES if request.method == "POST" else 0
        if (
            "transfer-encoding" in request.headers
            or int(request.headers.get("content-length", 0)) > most_bytes
        ):
            message = f"Only a POST has a body, with a Content-Length of up to {MOST_REQUEST_BYTES:,} bytes."
            return problem(413, "TooBig", message, {"Connection": "close"})
        # Also so that no other site's form can send one.
        is_json = (
            request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
        )
        if request.method == "POST" and int(request.headers.get("content-length", 0)) and not is_json:
            return problem(415, "InvalidContentType", "The body of a POST is application/json.")
        # A web page can point its own name at 127.0.0.1, but the browser then sends that name.
        host = re.sub(r":\d*$", "", request.headers.get("host", "")).strip("[]")
        if not (self.access.is_closed or is_loopback(host) or request.scope["path"] == "/health"):
            return problem(400, "InvalidHost", "Ask for localhost, or start the server with a token.")
        return None

    def _preflight(self, request: Request) -> Response | None:
        """A browser asks, without the token, whether another site's page may send it."""
        if request.method != "OPTIONS" or "access-control-request-method" not in request.headers:
            return None
        if not self._is_from_allowed_site(request):
            return problem(403, "Forbidden", "Other sites may ask only for routes, and need --allow-origin.")
        headers = {
            "Access-Control-Allow-Methods": "GET, POST",
            "Access-Control-Allow-Headers": "Authorization, *",  # the star alone leaves out Authorization
            "Access-Control-Max-Age": "7200",
        }
        return Response(status_code=204, headers=headers)

    def _demand_for_token(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self.access.is_closed or path in PUBLIC_PATHS:
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        # A token has no spaces, so one in a URL was a plus.
        given = (
            bearer if scheme.lower() == "bearer" else "",
            request.query_params.get("token", "").replace(" ", "+"),
        )
        cookie_name, cookie_value = self.access.cookie
        if self.access.token and (
            _is_among(self.access.token, given)
            or _is_among(cookie_value, [request.cookies.get(cookie_name, "")])
        ):
            return None
        if self.access.routing_token and _is_among(self.access.routing_token, given):
            is_routing = path.startswith(ROUTING_PATHS)
            return (
                None
                if is_routing
                else problem(403, "Forbidden", "This token opens only routes and matrices.")
            )
        headers = {"WWW-Authenticate": "Bearer"}
        if path == "/":
            return HTMLResponse((STATIC / "sign-in.html").read_bytes(), 401, headers)
        message = "Send the token as `Authorization: Bearer TOKEN`, or add ?token=TOKEN to the URL."
        return problem(401, "Unauthorized", message, headers)

    def _sign_in(self, request: Request) -> Response | None:
        """Trade the map's token for a cookie, so that a copied link does not carry it."""
        path = request.scope["path"]
        is_link = path == "/" and "token" in request.query_params
        if self.access.token is None or not (is_link or path == "/sign-in"):
            return None
        response = RedirectResponse("./", 303) if is_link else Response(status_code=204)
        # Lax, as a link to the map may be followed from another site; no request changes anything.
        response.set_cookie(*self.access.cookie, httponly=True, secure=request.scope["scheme"] == "https")
        return response

    def _is_from_allowed_site(self, request: Request) -> bool:
        origin = request.headers.get("origin")
        is_allowed = origin is not None and bool({origin, "*"} & set(self.access.allowed_origins))
        return is_allowed and request.scope["path"].startswith(ROUTING_PATHS)

    def _headers(self, request: Request) -> dict[str, str]:
        is_static = request.scope["path"].startswith("/static/")
        headers = HEADERS | {"Cache-Control": "no-cache" if is_static else "no-store"}
        if self._is_from_allowed_site(request):
            headers["Access-Control-Allow-Origin"] = request.headers["origin"]
        return headers
