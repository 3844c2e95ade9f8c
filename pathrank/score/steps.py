"""A path, edge by edge."""

from typing import NamedTuple

import shapely
from psycopg.types.json import Jsonb

from pathrank.db import Connection, query
from pathrank.score.fresh import Path, path_params


class Step(NamedTuple):
    """The driven part of one edge of a path, and the turn onto it."""

    name: str | None
    road_class: str
    length_m: float
    travel_time_s: float
    cost_s: float
    turn_cost_s: float
    turn_angle_deg: float
    is_u_turn: bool
    has_choice: bool  # of another road at that turn
    trip_count: int
    line: shapely.LineString
    slot_time_s: float = 0  # the edge's own time in the cost set, against which its cost is judged
    source: int = 0  # the junctions; 0 where the step starts or ends between them
    target: int = 0
    edge_id: int = 0

    @property
    def is_turn(self) -> bool:
        return self.is_u_turn or (self.has_choice and abs(self.turn_angle_deg) >= 45)


def path_steps(
    conn: Connection,
    paths: list[Path],
    cost_set_id: int,
    question: Jsonb,
    stops: tuple[bool, bool] = (True, True),
) -> list[list[Step]]:
    """`stops` says whether the vehicle stands at the start and at the end, which takes time."""
    by_path: list[list[Step]] = [[] for _ in paths]
    params = path_params(paths) | {
        "cost_set_id": cost_set_id,
        "question": question,
        "pulls_away": stops[0],
        "pulls_up": stops[1],
    }
    for number, *values in conn.execute(query("serve.steps"), params):
        step = Step._make(values)
        by_path[number - 1].append(step._replace(line=shapely.from_wkb(step.line)))
    return by_path
