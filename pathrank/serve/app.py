"""Put the server together, and run it."""

import mimetypes
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import psycopg
import uvicorn
from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from pathrank.db import query
from pathrank.errors import PathRankError
from pathrank.limits import MOST_REQUEST_BYTES
from pathrank.score.fresh import NoRoute
from pathrank.serve import api, live, monitoring, osrm, routes, tours
from pathrank.serve.abandoning import Abandoned, WatchClient
from pathrank.serve.guard import STATIC, Access, Guard, problem
from pathrank.serve.schemas import Problem
from pathrank.serve.service import CONNECTIONS, MOST_WAITING, Service

# Some systems' tables lack or mistype these, and browsers then refuse the modules.
for suffix in ".js", ".mjs":
    mimetypes.add_type("text/javascript", suffix)


def create_app(service: Service, access: Access, *, log_requests: bool = False) -> FastAPI:
    app = FastAPI(
        title="PathRank",
        summary="The routes that a fleet's drivers take, as GeoJSON or in OSRM's format.",
        version="1",
        docs_url=None,  # those pages load their scripts from the internet
        redoc_url=None,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        lifespan=_enough_threads,
    )
    app.state.service, app.state.registry = service, monitoring.new_registry(service)
    app.get("/", include_in_schema=False)(lambda: FileResponse(STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(routes.router)
    app.include_router(tours.router)
    app.include_router(live.router)
    app.include_router(api.router)
    app.include_router(monitoring.router)
    app.include_router(osrm.router)
    expected = NoRoute, osrm.OsrmError, PathRankError, RequestValidationError, HTTPException
    for error in *expected, psycopg.OperationalError, TimeoutError, Abandoned:
        app.add_exception_handler(error, _as_problem)
    app.add_middleware(GZipMiddleware, minimum_size=20_000, compresslevel=1)
    app.add_middleware(WatchClient)
    app.add_middleware(Guard, access=access)
    app.add_middleware(monitoring.Meter, app.state.registry, is_logged=log_requests)
    return app


@asynccontextmanager
async def _enough_threads(app: FastAPI) -> AsyncIterator[None]:
    """Let requests queue for a connection, where their number and wait are bounded, and not for a thread."""
    current_default_thread_limiter().total_tokens = 3 * (CONNECTIONS + MOST_WAITING)
    yield


async def _as_problem(request: Request, error: Exception) -> Response:
    match error:
        case NoRoute():
            return problem(400, "NoRoute", f"No route: {error}.")
        case osrm.OsrmError():
            return problem(400, error.code, str(error))
        case PathRankError():
            return problem(400, "InvalidQuery", str(error))
        case RequestValidationError():
            return problem(
                400, "InvalidQuery", "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors())
            )
        case HTTPException():
            code = (
                "InvalidUrl"
                if error.status_code == 404
                else HTTPStatus(error.status_code).phrase.replace(" ", "")
            )
            return problem(error.status_code, code, error.detail)
        case Abandoned():
            return problem(499, "Abandoned", "The client has gone.")  # nginx's status; only monitors see it
        case psycopg.errors.QueryCanceled():
            return problem(504, "Timeout", "The request ran past its time limit.")
        case _:
            return problem(
                503, "Busy", "The server is busy, or cannot reach its database.", {"Retry-After": "1"}
            )


def create_server(service: Service, access: Access, *, log_requests: bool = False) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(service, access, log_requests=log_requests),
        http="h11",  # it bounds the size of headers
        h11_max_incomplete_event_size=2 * MOST_REQUEST_BYTES,
        ws="none",
        access_log=False,  # URLs hold places, drivers and tokens
        log_config=None,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PathRankError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits 40 ms
    return listener


def warm_up(service: Service) -> None:
    """Rank one route, so that the first user does not wait for code to be compiled."""
    with service.connection() as conn:
        ends = conn.execute(query("serve.any_road")).fetchone()
    with suppress(NoRoute, psycopg.errors.QueryCanceled):
        if ends:
            asked = {"from": ends[0], "to": ends[1], "at": "2024-01-01T08:00", "why": True}
            routes.answer(service, routes.RoutesQuestion.model_validate(asked))
