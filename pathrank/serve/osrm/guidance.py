"""Which junctions of a path need an instruction, and which, in the terms of OSRM's `StepManeuver`."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from pathrank.score.steps import Step
from pathrank.serve.osrm.junctions import SERVICE_RANK, Arm, Junction, Road

# The largest change of heading that is straight on, slight, and an ordinary turn. They are OSRM's.
STRAIGHT_DEG, SLIGHT_DEG, TURN_DEG = 20, 40, 120
FORK_DEG = 60  # roads that both lie within this of straight on, and of each other, make a fork
BEND_DEG = 65  # a main road is followed round this much of a bend, past minor roads
CLEARLY_DEG = 25  # a road is straighter than another by this much
U_TURN_DEG = 150
ONE_JUNCTION_M = 30  # maneuvers this close together are made as one, as across a dual carriageway
SHORTEST_NAMED_M = 100  # a shorter stretch, such as a bridge or a square, is not worth its own name


class Maneuver(NamedTuple):
    position: int  # of the step that it leads onto
    kind: str
    modifier: str
    road: Road  # that it names
    exit: int | None = None
    rotary_name: str | None = None


def find_maneuvers(steps: list[Step], roads: list[Road], junctions: dict[int, Junction]) -> list[Maneuver]:
    """Those between the departure and the arrival."""
    found: list[Maneuver] = []
    for position, step in enumerate(steps[1:], 1):
        road, junction = roads[position], junctions.get(position)
        if step.is_u_turn or _turns_round(steps[position - 1], step, junction):
            found.append(Maneuver(position, "continue", "uturn", road))
        elif junction is None:
            continue
        elif road.is_roundabout or junction.behind.road.is_roundabout:
            found += _at_roundabout(position, roads, junctions, found[-1] if found else None)
        elif told := _instruction(junction):
            found.append(Maneuver(position, *told, road))
        elif road.is_signed and not road.is_same(
            _last_signed(roads[found[-1].position if found else 0 : position])
        ):
            found.append(Maneuver(position, "new name", direction(junction.turn_deg()), road))
    along_m = [0.0, *accumulate(step.length_m for step in steps)]
    return _without_needless_names(_joined(found, roads, junctions, along_m), roads[0], along_m)


def direction(turn_deg: float) -> str:
    size, side = abs(turn_deg), "right" if turn_deg > 0 else "left"
    if size <= SLIGHT_DEG:
        return "straight" if size <= STRAIGHT_DEG else f"slight {side}"
    return side if size <= TURN_DEG else f"sharp {side}"


def _turns_round(before: Step, step: Step, junction: Junction | None) -> bool:
    """At a waypoint, where two legs were searched apart."""
    if junction:
        return junction.behind is junction.ahead
    return bool(
        before.edge_id
        and step.edge_id
        and before.edge_id != step.edge_id
        and not (before.target or step.source)
    )


def _last_signed(roads: list[Road]) -> Road:
    return next((road for road in reversed(roads) if road.is_signed), Road())


def _at_roundabout(
    position: int, roads: list[Road], junctions: dict[int, Junction], last: Maneuver | None
) -> Iterator[Maneuver]:
    """Entering names the road and the number of the exit. A path that ends on the roundabout has neither."""
    junction, road = junctions[position], roads[position]
    modifier = direction(junction.turn_deg())
    if not road.is_roundabout:
        if last and last.kind in ("roundabout", "rotary"):
            yield Maneuver(position, f"exit {last.kind}", modifier, road, last.exit)
        else:
            yield Maneuver(position, "exit roundabout", modifier, road)
    elif not junction.behind.road.is_roundabout:
        leaves = next((at for at in range(position, len(roads)) if not roads[at].is_roundabout), None)
        passed = [junctions[at] for at in range(position + 1, leaves or 0) if at in junctions]
        number = 1 + sum(any(map(_is_exit, one.side_arms)) for one in passed) if leaves else None
        onto = roads[leaves] if leaves else road
        # A rotary has a name of its own.
        at_it = [
            arm.road
            for at in range(position, (leaves or len(roads)) + 1)
            if at in junctions
            for arm in junctions[at].arms
        ]
        is_rotary = road.name and all(one.is_roundabout or one.name != road.name for one in at_it)
        kind, name = ("rotary", road.name) if is_rotary else ("roundabout", None)
        yield Maneuver(position, kind, modifier, onto, number, name)


def _is_exit(arm: Arm) -> bool:
    return arm.leads_out and not arm.road.is_roundabout and arm.road.rank < SERVICE_RANK


def _instruction(junction: Junction) -> tuple[str, str] | None:
    """The type and the modifier; None where a driver goes this way untold."""
    before, road, turn_deg = junction.behind.road, junction.ahead.road, junction.turn_deg()
    if before.is_ferry != road.is_ferry:
        return "notification" if _is_obvious(junction) else "turn", direction(turn_deg)
    if side := _merge(junction):
        return "merge", side
    if road.is_ramp and not before.is_ramp:
        if before.is_motorway and _is_carriageway(junction):
            return ("off ramp", _side_of_exit(junction)) if junction.other_choices else None
        return "on ramp", direction(turn_deg)
    if _is_obvious(junction):
        is_joining = not road.is_same(before) and any(road.is_same(arm.road) for arm in junction.side_arms)
        return ("turn", direction(turn_deg)) if is_joining else None
    if side := _fork(junction):
        return "fork", side
    if road.is_same(before):
        return "continue", direction(turn_deg)
    return "end of road" if _is_end_of_road(junction) else "turn", direction(turn_deg)


def _is_carriageway(junction: Junction) -> bool:
    """Only motorways and ramps meet here."""
    return all(arm.road.is_motorway or arm.road.is_ramp for arm in junction.other_choices)


def _merge(junction: Junction) -> str | None:
    """Toward the side from which the motorway comes."""
    before, road = junction.behind.road, junction.ahead.road
    if not road.is_motorway or junction.ahead.leads_in or abs(junction.turn_deg()) > FORK_DEG:
        return None
    if before.is_motorway and (road.is_same(before) or not road.is_signed):
        return None
    for arm in junction.side_arms:
        if arm.leads_in and not arm.leads_out and arm.road.is_motorway and abs(junction.turn_deg(arm)) > 90:
            return "slight right" if junction.turn_deg(arm) > junction.turn_deg() else "slight left"
    return None


def _side_of_exit(junction: Junction) -> str:
    """It is the side of the motorway that counts, also where that bends away and the ramp goes straight on."""
    turn_deg = junction.turn_deg()
    main = min(
        junction.other_choices, key=lambda arm: (not arm.road.is_motorway, abs(junction.turn_deg(arm)))
    )
    is_right = turn_deg > junction.turn_deg(main)
    if abs(turn_deg) > SLIGHT_DEG and is_right == (turn_deg > 0):
        return direction(turn_deg)
    return "slight right" if is_right else "slight left"


def _is_obvious(junction: Junction) -> bool:
    """Whether no other road could be taken for the way on."""
    before, road, size = junction.behind.road, junction.ahead.road, abs(junction.turn_deg())
    if not junction.other_choices:
        # With no choice, it is still a turn to come out on a road that runs across.
        return size <= SLIGHT_DEG or not junction.side_arms or (road.is_same(before) and size <= FORK_DEG)
    return all(_outshines(junction, other) for other in junction.other_choices)


def _outshines(junction: Junction, other: Arm) -> bool:
    before, road = junction.behind.road, junction.ahead.road
    size, other_size = abs(junction.turn_deg()), abs(junction.turn_deg(other))
    keeps_name = road.is_same(before) and not other.road.is_same(before)
    keeps_class = road.rank <= before.rank + 1 and other.road.rank > max(road.rank, before.rank)
    if keeps_class and (other.road.rank >= SERVICE_RANK or other.road.is_link or before.is_motorway):
        return size <= (TURN_DEG if road.is_same(before) else BEND_DEG) or size < other_size
    if keeps_class and (keeps_name or other.road.rank > road.rank + 1):
        return size <= BEND_DEG or (road.is_same(before) and size <= other_size + CLEARLY_DEG)
    if size > FORK_DEG or (
        other.road.is_same(before) and not road.is_same(before) and other_size <= FORK_DEG
    ):
        return False
    if keeps_name and size <= other_size and not before.is_motorway:
        return (size <= SLIGHT_DEG and other_size - size > CLEARLY_DEG / 2) or other_size - size > CLEARLY_DEG
    if _are_alike(road, other.road) and other_size <= SLIGHT_DEG:
        return size <= STRAIGHT_DEG / 4 and other_size > CLEARLY_DEG and not before.is_motorway
    return size <= SLIGHT_DEG and other_size - size > CLEARLY_DEG


def _are_alike(road: Road, other: Road) -> bool:
    return road.is_link == other.is_link and abs(road.rank - other.rank) <= 1


def _fork(junction: Junction) -> str | None:
    """Where roads alike part ahead, and none of them is the obvious way on."""
    turn_deg = junction.turn_deg()
    prongs = [
        arm
        for arm in junction.other_choices
        if max(abs(junction.turn_deg(arm)), abs(turn_deg)) <= FORK_DEG
        and abs(junction.turn_deg(arm) - turn_deg) <= FORK_DEG + STRAIGHT_DEG
        and (
            _are_alike(junction.ahead.road, arm.road)
            or (junction.behind.road.is_ramp and _is_carriageway(junction))
        )
    ]
    if not prongs or any(_is_obvious(junction._replace(ahead=arm)) for arm in prongs):
        return None
    sides = {junction.turn_deg(arm) < turn_deg for arm in prongs}
    return "straight" if len(sides) == 2 else "slight right" if True in sides else "slight left"


def _is_end_of_road(junction: Junction) -> bool:
    sizes = [junction.turn_deg(arm) for arm in (junction.ahead, *junction.side_arms)]
    return len(sizes) == 2 and min(sizes) < -SLIGHT_DEG and max(sizes) > SLIGHT_DEG


def _joined(
    found: list[Maneuver], roads: list[Road], junctions: dict[int, Junction], along_m: list[float]
) -> list[Maneuver]:
    """Two turns within one large junction become one. The end of a road needs junctions before it, to be a help."""
    result: list[Maneuver] = []
    for one in found:
        last = result[-1] if result else None
        since = last.position if last else 0
        if one.kind == "end of road" and not any(
            junctions[at].side_arms for at in range(since + 1, one.position) if at in junctions
        ):
            one = one._replace(kind="turn")
        if (
            last
            and along_m[one.position] - along_m[since] <= ONE_JUNCTION_M
            and _is_plain(last)
            and _is_plain(one)
        ):
            before = roads[since - 1]
            turn_deg = (junctions[one.position].ahead.bearing - junctions[since].behind.bearing) % 360 - 180
            is_same_side = junctions[since].turn_deg() * junctions[one.position].turn_deg() > 0
            kind = "continue" if one.road.is_same(before) else "turn"
            if abs(turn_deg) > U_TURN_DEG and is_same_side and kind == "continue":
                result[-1] = Maneuver(since, kind, "uturn", one.road)
                continue
            if min(
                abs(junctions[at].turn_deg()) for at in (since, one.position)
            ) <= SLIGHT_DEG and "new name" in (last.kind, one.kind):
                kind = last.kind if one.kind == "new name" else one.kind
                result[-1] = Maneuver(since, kind, direction(turn_deg), one.road)
                continue
        result.append(one)
    return result


def _is_plain(maneuver: Maneuver) -> bool:
    return maneuver.kind in ("turn", "end of road", "continue", "new name") and maneuver.modifier != "uturn"


def _without_needless_names(found: list[Maneuver], first_road: Road, along_m: list[float]) -> list[Maneuver]:
    result: list[Maneuver] = []
    for one, following in zip(found, [*found[1:], None], strict=False):
        if one.kind == "new name":
            is_brief = (
                following
                and following.kind == "new name"
                and along_m[following.position] - along_m[one.position] < SHORTEST_NAMED_M
            )
            if is_brief or one.road.is_same(result[-1].road if result else first_road):
                continue
        result.append(one)
    return result
