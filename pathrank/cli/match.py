"""`pathrank match`."""

from typing import Annotated

import typer

from pathrank.cli.common import Database, Workers

Setting = float | None


def match(
    gps_error_m: Annotated[Setting, typer.Option(help="How far a typical fix lies from its road.")] = None,
    radius_m: Annotated[Setting, typer.Option(help="How far from a fix its road may be.")] = None,
    max_speed_m_s: Annotated[Setting, typer.Option(help="A match that needs more is not believed.")] = None,
    max_gap_s: Annotated[Setting, typer.Option(help="No route is guessed across a longer silence.")] = None,
    min_length_m: Annotated[Setting, typer.Option(help="Shorter trips are not learned from.")] = None,
    max_spur_m: Annotated[Setting, typer.Option(help="A longer loop, there and back, makes a round.")] = None,
    min_confidence: Annotated[Setting, typer.Option(help="Less certain trips are not learned from.")] = None,
    retry_unused: Annotated[
        bool, typer.Option("--retry-unused", help="Match the trips that were left out again.")
    ] = False,
    workers: Workers = None,
    database: Database = None,
) -> None:
    """Lay new trips on the roads. The defaults suit a fix every 1 to 120 seconds."""
    from pathrank.db import connect
    from pathrank.match import MatchSettings, match_trips

    given = {
        "gps_error_m": gps_error_m,
        "radius_m": radius_m,
        "max_speed_m_s": max_speed_m_s,
        "max_gap_s": max_gap_s,
        "min_length_m": min_length_m,
        "max_spur_m": max_spur_m,
        "min_confidence": min_confidence,
    }
    settings = MatchSettings(**{name: value for name, value in given.items() if value is not None})
    with connect(database, create=False) as conn:
        print(match_trips(conn, settings=settings, workers=workers, retry_unused=retry_unused))
