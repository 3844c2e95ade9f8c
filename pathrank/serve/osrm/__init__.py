"""OSRM's services, so that its clients get PathRank's routes and times.

An option that would change the answer, and that is not served, is refused rather than ignored.
"""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter

from pathrank.serve.osrm import match, nearest, route, table
from pathrank.serve.osrm.posting import posted
from pathrank.serve.osrm.requests import OsrmError

__all__ = ["OsrmError", "router"]

SERVICES: dict[str, Callable[..., Any]] = {
    "route": route.osrm_route,
    "table": table.osrm_table,
    "nearest": nearest.osrm_nearest,
    "match": match.osrm_match,
}

router = APIRouter()
for name, service in SERVICES.items():
    router.get(f"/{name}/v1/{{profile}}/{{coordinates:path}}")(service)
    router.post(f"/{name}/v1/{{profile}}", name=f"post_{name}")(posted(service))
    router.post(f"/{name}/v1/{{profile}}/", include_in_schema=False)(posted(service))


@router.get("/{name}/v{version:int}/{profile}/{coordinates:path}", include_in_schema=False)
async def other_services(name: str) -> None:
    if name in SERVICES:
        raise OsrmError("InvalidVersion", "The only version is v1.")
    raise OsrmError("InvalidService", f"The services are {', '.join(SERVICES)}.")
