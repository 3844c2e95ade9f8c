"""What the database holds, and how it routes, in the terms of the tests' drawings."""

from itertools import groupby

from tests.networks import lon_lat


def routes(conn, start_m, end_m, k=5):
    """The roads that each offered route follows, the best route first."""
    rows = conn.execute(
        """SELECT ARRAY(
               SELECT road_id FROM unnest(edge_ids) WITH ORDINALITY AS piece (id, step)
               JOIN edge USING (id) ORDER BY step
           )
           FROM pathrank.diverse_paths(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s) ORDER BY rank""",
        [*lon_lat(*start_m), *lon_lat(*end_m), k],
    )
    return [" ".join(road_id for road_id, _ in groupby(road_ids)) for (road_ids,) in rows]


def headings(conn):
    """The directions in which each road may be driven, as sorted compass letters such as "EW"."""
    rows = conn.execute(
        """SELECT road_id, string_agg(DISTINCT letter, '' ORDER BY letter)
           FROM edge, round(degrees(ST_Azimuth(ST_StartPoint(geom), ST_EndPoint(geom))) / 90) AS quarter,
                substr('NESWN', quarter::integer + 1, 1) AS letter
           GROUP BY road_id"""
    )
    return dict(rows.fetchall())


def edges(conn):
    """Every edge, without what may differ between two files of the same roads."""
    rows = conn.execute(
        """SELECT road_id, name, road_class, round(length_m), round(3.6 * length_m / travel_time_s),
                  ST_AsText(geom, 5), (SELECT count(*) FROM turn WHERE from_edge = edge.id)
           FROM edge"""
    )
    return sorted(rows, key=repr)
