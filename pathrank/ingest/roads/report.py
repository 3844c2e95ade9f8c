"""What ingest tells the user about their roads."""

from dataclasses import dataclass, field

import numpy as np

from pathrank.ingest.roads.edges import side_rule
from pathrank.ingest.roads.lines import RoadLines
from pathrank.ingest.roads.schedules import ALWAYS
from pathrank.ingest.roads.turns import TurnGraph
from pathrank.network.vehicle import CAR, Ban, Vehicle

POORLY_CONNECTED_SHARE = 0.8
QUOTED_CONDITIONS = 3


@dataclass(frozen=True)
class RoadsReport:
    source: str
    reading: str
    is_unchanged: bool
    road_count: int
    edge_count: int
    turn_count: int
    length_km: float
    one_way_share: float
    connected_share: float  # of the length, in the largest group of edges that all reach each other
    island_count: int  # other groups that are large enough to route in
    scrap_share: float
    restrictions_found: int
    restrictions_used: int
    left_out: dict[str, int]
    notes: list[str]
    vehicle: Vehicle
    forbidden_km: dict[str, float]  # by what forbids it: 'height', 'width', 'length', 'weight' or 'access'
    forbidden_barriers: int
    changes: str | None = None  # from the map that this one replaced
    # How many roads, barriers and turn restrictions.
    timed_rules: dict[str, int] = field(default_factory=dict)
    unread_conditions: list[str] = field(default_factory=list)
    toll_km: float = 0
    ferry_km: float = 0

    def __str__(self) -> str:
        state = " These roads were already loaded; nothing changed." if self.is_unchanged else ""
        islands = f", {self.island_count:,} more large enough to route in" if self.island_count else ""
        lines = [
            f"Roads: {self.source}, read as {self.reading}.{state}",
            f"  {self.road_count:,} roads, {self.length_km:,.1f} km, {self.one_way_share:.0%} one-way: "
            f"{self.edge_count:,} edges and {self.turn_count:,} turns",
            f"  Connected: {self.connected_share:.1%} of the length in the largest part{islands}; "
            f"{self.scrap_share:.1%} in scraps that queries avoid",
            f"  Turn restrictions: {self.restrictions_used:,} used of {self.restrictions_found:,} for "
            + ("cars" if self.vehicle == CAR else "this vehicle"),
            *(f"  {note}" for note in self.notes),
        ]
        if self.toll_km or self.ferry_km:
            lines.append(f"  Toll roads: {self.toll_km:,.1f} km. Ferries: {self.ferry_km:,.1f} km")
        if self.timed_rules:
            lines.append(
                "  Timed rules: " + ", ".join(f"{n:,} on {kind}" for kind, n in self.timed_rules.items())
            )
        if self.unread_conditions:
            examples = ", ".join(repr(each[:40]) for each in self.unread_conditions[:QUOTED_CONDITIONS])
            lines.append(
                f"  Conditions not understood: {len(self.unread_conditions):,}, such as {examples}. "
                "A turn ban with one holds always, and any other rule never."
            )
        if self.vehicle != CAR:
            bans = [f"{km:,.1f} km by {ban}" for ban, km in self.forbidden_km.items()]
            bans += [f"{self.forbidden_barriers:,} barrier{'s' * (self.forbidden_barriers > 1)}"] * bool(
                self.forbidden_barriers
            )
            lines.append(f"  Vehicle: {self.vehicle}")
            lines.append(
                f"  Forbidden to it: {', '.join(bans) or 'nothing. Does the map have limits of size?'}"
            )
        if self.left_out:
            lines.append("  Left out: " + ", ".join(f"{n:,} {reason}" for reason, n in self.left_out.items()))
        if self.connected_share < POORLY_CONNECTED_SHARE:
            lines.append(
                "  Much is cut off: by the edge of the map, or where lines meet with no shared vertex."
            )
        return "\n".join(filter(None, [*lines, self.changes]))


def report_on(roads: RoadLines, graph: TurnGraph, *, source: str, is_unchanged: bool) -> RoadsReport:
    edges = graph.edges
    is_one_way = edges.reverse < 0
    is_original = graph.original == np.arange(len(graph.original))
    # A link counts once, however many directions and copies it has.
    road_m = edges.length_m * np.where(is_one_way, 1, 0.5) * is_original
    open_m = road_m * (edges.ban == 0)
    is_timed = side_rule(roads, edges, "closed", bool) | side_rule(roads, edges, "local", bool)
    timed_nodes = [node for node, passage in roads.barriers.items() if passage.closed or passage.local]
    timed_rules = {
        "roads": len(set(roads.road_ids[edges.line[is_timed]])),
        "barriers": len(np.intersect1d(np.array(timed_nodes, np.int64), edges.target)) if timed_nodes else 0,
        "turns": sum(restriction.schedule != ALWAYS for restriction in roads.restrictions),
    }
    return RoadsReport(
        source=source,
        reading=roads.reading,
        is_unchanged=is_unchanged,
        road_count=len(set(roads.road_ids[edges.line])),
        edge_count=len(edges.line),
        turn_count=len(graph.from_edge),
        length_km=float(road_m.sum() / 1000),
        one_way_share=float(road_m[is_one_way].sum() / road_m.sum()),
        connected_share=float(open_m[graph.component == 1].sum() / open_m.sum()),
        island_count=max(int(graph.component.max()) - 1, 0),
        scrap_share=float(open_m[graph.component == 0].sum() / open_m.sum()),
        restrictions_found=len(roads.restrictions),
        restrictions_used=graph.restrictions_used,
        left_out={reason: count for reason, count in roads.left_out.items() if count},
        notes=roads.notes,
        vehicle=roads.vehicle,
        forbidden_km={
            str(Ban(ban)): float(road_m[edges.ban == ban].sum() / 1000) for ban in np.unique(edges.ban) if ban
        },
        forbidden_barriers=len(set(edges.target[graph.forbidden.from_edge[graph.forbidden.barrier_ban > 0]])),
        timed_rules={kind: count for kind, count in timed_rules.items() if count},
        unread_conditions=sorted(roads.book.unread),
        toll_km=float(open_m[side_rule(roads, edges, "is_toll", bool)].sum() / 1000),
        ferry_km=float(open_m[roads.rule("is_ferry")[edges.line] > 0].sum() / 1000),
    )
