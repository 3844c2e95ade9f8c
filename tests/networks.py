"""Small road networks for tests, drawn in metres east and north of one spot.

store_roads(conn, [road("a", [(0, 0), (100, 0)], oneway=True), road("b", [(100, 0), (100, 80)])])
store_roads(conn, grid(5, 4))
store_osm(conn, [road(1, ...), road(2, ...)], restrictions=[restriction("no_left_turn", 1, (100, 0), 2)])
"""

import json
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pyproj

from pathrank.upkeep.roads import ingest_roads

# On land in the time zone Europe/Berlin.
_PLANE = pyproj.Proj(proj="sterea", lon_0=10, lat_0=50, ellps="WGS84")


def lon_lat(x_m, y_m):
    lon, lat = _PLANE(x_m, y_m, inverse=True)
    return round(lon, 7), round(lat, 7)


def road(road_id, points_m, *, highway="residential", **tags):
    """A GeoJSON feature. Roads join where they share a point; `tags` are OSM's, such as oneway=True."""
    tags = {key: {True: "yes", False: "no"}[v] if isinstance(v, bool) else v for key, v in tags.items()}
    return {
        "type": "Feature",
        "properties": {"id": road_id, "highway": highway, **tags},
        "geometry": {"type": "LineString", "coordinates": [lon_lat(*point) for point in points_m]},
    }


def grid(columns, rows, spacing_m=100, **tags):
    """Streets "h0", "h1", ... running east and "v0", "v1", ... running north, from (0, 0)."""
    xs, ys = ([step * spacing_m for step in range(count)] for count in (columns, rows))
    return [road(f"h{row}", [(x, y) for x in xs], **tags) for row, y in enumerate(ys)] + [
        road(f"v{column}", [(x, y) for y in ys], **tags) for column, x in enumerate(xs)
    ]


def restriction(kind, from_way, via, to_way, **tags):
    """`via` is a point in metres, or a list of ways."""
    return {"tags": {"type": "restriction", "restriction": kind, **tags}, "members": (from_way, via, to_way)}


def write_geojson(path, roads):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": list(roads)}), encoding="utf-8")
    return path


def write_osm(path, roads, *, restrictions=(), node_tags=None, missing=()):
    """Roads need whole numbers as ids. `node_tags` maps points to tags; `missing` points are left out."""
    points = [tuple(point) for feature in roads for point in feature["geometry"]["coordinates"]]
    node_ids = {point: number for number, point in enumerate(dict.fromkeys(points), 1)}
    tags_at = {lon_lat(*point): tags for point, tags in (node_tags or {}).items()}
    absent = {lon_lat(*point) for point in missing}

    def tag_xml(tags):
        return "".join(f"<tag k={quoteattr(key)} v={quoteattr(str(value))}/>" for key, value in tags.items())

    lines = [
        f'<node id="{number}" lon="{point[0]}" lat="{point[1]}">{tag_xml(tags_at.get(point, {}))}</node>'
        for point, number in node_ids.items()
        if point not in absent
    ]
    for feature in roads:
        tags = dict(feature["properties"])
        nodes = "".join(f'<nd ref="{node_ids[tuple(p)]}"/>' for p in feature["geometry"]["coordinates"])
        lines.append(f'<way id="{tags.pop("id")}">{nodes}{tag_xml(tags)}</way>')
    for number, relation in enumerate(restrictions, 1):
        from_way, via, to_way = relation["members"]
        vias = [("way", way) for way in via] if isinstance(via, list) else [("node", node_ids[lon_lat(*via)])]
        members = [("way", from_way, "from"), *((*member, "via") for member in vias), ("way", to_way, "to")]
        member_xml = "".join('<member type="{}" ref="{}" role="{}"/>'.format(*member) for member in members)
        lines.append(f'<relation id="{number}">{member_xml}{tag_xml(relation["tags"])}</relation>')
    path.write_text('<osm version="0.6">\n' + "\n".join(lines) + "\n</osm>\n", encoding="utf-8")
    return path


def store_roads(conn, roads, **options):
    with tempfile.TemporaryDirectory() as folder:
        return ingest_roads(conn, write_geojson(Path(folder) / "roads.geojson", roads), **options)


def store_osm(conn, roads, *, replace=False, **contents):
    with tempfile.TemporaryDirectory() as folder:
        return ingest_roads(conn, write_osm(Path(folder) / "roads.osm", roads, **contents), replace=replace)


def edge_id(conn, start_m, end_m):
    """The edge that runs from one junction to the next, given in metres."""
    ((found,),) = conn.execute(
        """SELECT id FROM edge WHERE id = original_id
           AND ST_DWithin(ST_StartPoint(geom), ST_Point(%s, %s, 4326), 1e-6)
           AND ST_DWithin(ST_EndPoint(geom), ST_Point(%s, %s, 4326), 1e-6)""",
        [*lon_lat(*start_m), *lon_lat(*end_m)],
    )
    return found
