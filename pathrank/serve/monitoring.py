"""What monitors ask: `/health`, `/metrics` in Prometheus's format, and the log of requests."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from http import HTTPMethod

import psycopg
from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from psycopg.rows import dict_row
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pathrank.db import Connection, query, scalar
from pathrank.progress import say
from pathrank.rankers.models import get_model
from pathrank.serve.service import Served, Service
from pathrank.upkeep.last_update import last_update
from pathrank.upkeep.quality import GAUGES, recent_quality
from pathrank.upkeep.status import files_set_aside

DESCRIPTIONS = {
    "database_up": "1 if the database answers.",
    "requests_waiting": "Requests that wait for a connection.",
    "queries_waiting": "Asked queries that wait to be ranked.",
    "positions_waiting": "Positions that `pathrank live` has yet to take in.",
    "last_position_age_seconds": "Since the last position was recorded.",
    "model_age_seconds": "Since the model that answers was stored.",
    "last_trip_age_seconds": "Since the last trip ended.",
    "last_update_age_seconds": "Since the last update began.",
    "last_update_failed": "1 if the last update failed or was interrupted.",
    "files_set_aside": "Files of trips that could not be read, and have not changed since.",
    "quality_worse": "1 if the last day or week went worse than the weeks before.",
    **{f"quality_{gauge.name}": f"On the last day's trips, {gauge.label}." for gauge in GAUGES},
}

router = APIRouter()


@router.get("/health")
@router.head("/health", include_in_schema=False)
def health(service: Served) -> dict[str, str]:
    """`{"status": "ok"}`, or a 503 if the database does not answer. It needs no token."""
    try:
        with service.monitors_connection() as conn:
            conn.execute("SELECT FROM model LIMIT 1")
    except psycopg.Error as error:
        raise TimeoutError from error
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """Requests, ages, queues and quality, for Prometheus."""
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(request.app.state.registry), headers={"Content-Type": content_type})


def new_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Gauges(service))
    return registry


class Gauges:
    """Read from the database at each scrape. One that has no value yet is left out."""

    def __init__(self, service: Service) -> None:
        self.service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        values: dict[str, float | None] = {"database_up": 0, "requests_waiting": self.service.waiting_count}
        try:
            with self.service.monitors_connection() as conn:
                values |= {"database_up": 1} | self._stored(conn)
        except psycopg.OperationalError:
            pass
        for name, value in values.items():
            if value is not None:
                yield GaugeMetricFamily(f"pathrank_{name}", DESCRIPTIONS[name], float(value))

    def _stored(self, conn: Connection) -> dict[str, float | None]:
        cursor = conn.cursor(row_factory=dict_row)
        (values,) = cursor.execute(query("status.gauges"), [get_model(conn, self.service.by).id])
        update, quality = last_update(conn), recent_quality(conn)
        return values | {
            "last_trip_age_seconds": _age_s(scalar(conn, query("status.last_trip"))),
            "last_update_age_seconds": _age_s(update.started_at if update else None),
            "last_update_failed": bool(update and update.has_failed),
            "files_set_aside": len(files_set_aside(conn)),
            "quality_worse": bool(quality.warnings),
            **{f"quality_{name}": value for name, value in quality.last_day.items()},
        }


def _age_s(moment: datetime | None) -> float | None:
    return (datetime.now(UTC) - moment).total_seconds() if moment else None


class Meter:
    """Counts and times requests. It knows one by its endpoint's pattern, as a URL holds places, drivers and tokens."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, *, is_logged: bool) -> None:
        self.app, self.is_logged = app, is_logged
        self.requests = Counter(
            "pathrank_http_requests",
            "Requests answered.",
            ["method", "endpoint", "status"],
            registry=registry,
        )
        self.durations = Histogram(
            "pathrank_http_request_duration_seconds", "Until the answer.", ["endpoint"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, is_counted = time.perf_counter(), False

        async def counting_send(message: Message) -> None:
            nonlocal is_counted
            if message["type"] == "http.response.start":
                is_counted = True
                self._count(scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self.app(scope, receive, counting_send)
        finally:
            if not is_counted:
                self._count(scope, 500, time.perf_counter() - started)

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        endpoint = getattr(scope.get("route"), "path_format", "other")
        self.requests.labels(method, endpoint, status).inc()
        self.durations.labels(endpoint).observe(seconds)
        if self.is_logged:
            say(f"{method} {endpoint} {status} {1000 * seconds:.0f} ms")
