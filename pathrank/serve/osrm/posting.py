"""OSRM's POST form: the coordinates and the options as a JSON object, for requests too long for a URL."""

from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

import fastapi
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from pathrank.serve.osrm.requests import OsrmError
from pathrank.serve.routes import Json
from pathrank.serve.service import Served

LISTED_WITH_COMMAS = "annotations", "exclude"  # other lists have an item for each coordinate


def posted(answer: Callable[..., Json]) -> Callable[..., Json]:
    """The endpoint that spells a body as a URL would, and gives it to a service."""
    options_class = get_type_hints(answer)["options"]

    def endpoint(
        service: Served,
        request: fastapi.Request,
        profile: str,
        body: Annotated[dict[str, Any], fastapi.Body()],
    ) -> Json:
        """`coordinates` is a list of `[LON, LAT]`, or `polyline(...)`. The other members are the options of GET."""
        if request.query_params:
            raise OsrmError("InvalidUrl", "The options of a POST go in its body.")
        given = {name: _as_in_url(name, value) for name, value in body.items() if value is not None}
        if given.pop("format", "json") != "json":
            raise OsrmError("InvalidQuery", "The only format is json.")
        coordinates = given.pop("coordinates", "")
        try:
            options = options_class.model_validate(given)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from error
        return answer(service, profile, coordinates, options)

    return endpoint


def _as_in_url(name: str, value: Any) -> str:
    if not isinstance(value, list):
        return _text(value)
    items = (",".join(map(_text, item)) if isinstance(item, list) else _text(item) for item in value)
    return ("," if name in LISTED_WITH_COMMAS else ";").join(items)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise OsrmError("InvalidQuery", "A member is a number, a text, or a list of them or of pairs.")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
