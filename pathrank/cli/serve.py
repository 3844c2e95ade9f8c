"""`pathrank serve`."""

import os
import sys
import threading
import webbrowser
from contextlib import closing
from typing import Annotated

import typer

from pathrank.cli.common import By, Database
from pathrank.db import connect
from pathrank.progress import as_log, say


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="PATHRANK_TOKEN", help="A secret that opens everything.")
    ] = None,
    routing_token: Annotated[
        str | None,
        typer.Option(
            envvar="PATHRANK_ROUTING_TOKEN", help="One that opens only routes, matrices and OSRM's services."
        ),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="A site whose pages may ask for routes. Repeatable."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the map, when run from a desktop's terminal.")] = True,
    log_requests: Annotated[
        bool, typer.Option("--log-requests", help="Log each request's endpoint, status and time.")
    ] = False,
    by: By = None,
    database: Database = None,
) -> None:
    """Show the routes on a map, and answer routing requests over HTTP."""
    from pathrank.serve.guard import Access

    # Typer takes an empty variable for an unset one, but whoever set it meant the server to be closed.
    token = os.environ.get("PATHRANK_TOKEN") if token is None else token
    routing_token = os.environ.get("PATHRANK_ROUTING_TOKEN") if routing_token is None else routing_token
    origins = [origin.removesuffix("/").lower() for origin in allow_origin or []]
    access = Access(host, token, origins, routing_token)
    from pathrank.serve.app import create_server, listen, warm_up
    from pathrank.serve.service import Service

    with connect(database, create=False) as conn:
        service = Service(conn, by=by)
    with closing(service), as_log():
        warm_up(service)
        with listen(host, port) as listener:
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
            print(url, flush=True)
            if routing_token and not token:
                say(
                    "Only routes and matrices are served there, as the map needs PATHRANK_TOKEN. Ctrl-C stops."
                )
            else:
                say(f"The map is at that address{', and asks for the token' if token else ''}. Ctrl-C stops.")
            if browser and not access.is_closed and sys.stdout.isatty() and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            create_server(service, access, log_requests=log_requests).run([listener])


def _has_desktop() -> bool:
    # Without one, a text browser would take over the terminal.
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
