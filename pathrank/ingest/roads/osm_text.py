"""OSM data that libosmium would misread or refuse, written again as it expects it.

Editors keep what was deleted in the file. Overpass writes JSON, and with `out geom` puts places inside ways.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import osmium
from osmium.osm import mutable

from pathrank.ingest.formats.documents import read_json
from pathrank.ingest.formats.files import format_suffix, open_bytes

UNUSUAL_XML = re.compile(rb"""action=["']delete|visible=["']false|<nd [^>]*lat=|<remark""")
BLOCK_BYTES = 2**22
FIRST_MADE_UP_ID = 2**48

Element = dict[str, Any]  # as in Overpass's JSON


def is_overpass_json(path: Path) -> bool:
    if format_suffix(path) != ".json":
        return False
    with open_bytes(path) as stream:
        start = stream.read(2000)
    return b'"elements"' in start and b'"features"' not in start


@contextmanager
def plain_osm(path: Path, form: str) -> Iterator[osmium.io.File]:
    """`form` is osmium's name of the format, or "json"."""
    if form != "json" and not (form.startswith("osm") and _is_unusual_xml(path)):
        # An absolute path, because libosmium would fetch a name that looks like a URL.
        yield osmium.io.File(str(path.resolve()), form)
        return
    with TemporaryDirectory(prefix="pathrank-") as folder:
        copy = str(Path(folder) / "plain.osm.pbf")
        try:
            _write(_json_elements(path) if form == "json" else _xml_elements(path), copy)
        except (ElementTree.ParseError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        yield osmium.io.File(copy)


def _is_unusual_xml(path: Path) -> bool:
    with open_bytes(path) as stream:
        block = b""
        while more := stream.read(BLOCK_BYTES):
            block = block[-200:] + more
            if UNUSUAL_XML.search(block):
                return True
    return False


def _json_elements(path: Path) -> Iterator[Element]:
    reply = read_json(path)
    _refuse_if_cut_short(reply.get("remark"))
    for element in reply["elements"]:
        if element["type"] not in ("node", "way", "relation", "area", "count"):
            raise ValueError(f"an element has the type {element['type']!r}")
        yield element


def _refuse_if_cut_short(remark: str | None) -> None:
    if remark and "error" in remark:
        raise ValueError(f"Overpass did not finish: {remark.strip()[:200]}")


def _xml_elements(path: Path) -> Iterator[Element]:
    with open_bytes(path) as stream:
        for _, item in ElementTree.iterparse(stream):
            if item.tag == "remark":
                _refuse_if_cut_short(item.text)
            elif item.tag in ("node", "way", "relation"):
                points = [point.attrib for point in item.iterfind("nd")]
                yield item.attrib | {
                    "type": item.tag,
                    "tags": {tag.attrib["k"]: tag.attrib["v"] for tag in item.iterfind("tag")},
                    "nodes": [point.get("ref") for point in points],
                    "geometry": [dict(point) for point in points],
                    "members": [dict(member.attrib) for member in item.iterfind("member")],
                }
                item.clear()


def _write(elements: Iterator[Element], file: str) -> None:
    newest: dict[tuple[str, int], Element] = {}
    for element in elements:
        name = element["type"], int(element["id"])
        old = newest.setdefault(name, element)
        # Overpass may write an object twice, once without its tags.
        if (int(element.get("version", 0)), bool(element.get("tags"))) > (
            int(old.get("version", 0)),
            bool(old.get("tags")),
        ):
            newest[name] = element
    live = {
        key: one
        for key, one in newest.items()
        if one.get("action") != "delete" and one.get("visible") not in ("false", False)
    }
    places = {key: _place(one) for (kind, key), one in live.items() if kind == "node" and "lon" in one}
    made_up: dict[tuple[float, float] | None, int] = {}
    free_ids = count(FIRST_MADE_UP_ID)
    ways = []
    for (kind, key), one in newest.items():
        if kind == "way":
            # A deleted way stays, as no road, so that a turn restriction onto it is seen to be void.
            refs = []
            for ref, point in zip_longest(one.get("nodes", []), one.get("geometry", [])):
                place = _place(point) if point and "lon" in point else None
                refs.append(int(ref) if ref is not None else made_up.setdefault(place, next(free_ids)))
                if place:
                    places.setdefault(refs[-1], place)
            ways.append(mutable.Way(id=key, nodes=refs, tags=_tags(live.get((kind, key), {}))))
    with osmium.SimpleWriter(file) as writer:
        for key, place in places.items():
            writer.add_node(mutable.Node(id=key, location=place, tags=_tags(live.get(("node", key), {}))))
        for way in ways:
            writer.add_way(way)
        for (kind, key), one in live.items():
            if kind == "relation":
                members = [
                    (each["type"][0], int(each["ref"]), _text(each["role"]))
                    for each in one.get("members", [])
                ]
                writer.add_relation(mutable.Relation(id=key, members=members, tags=_tags(one)))


def _place(point: Element) -> tuple[float, float]:
    return float(point["lon"]), float(point["lat"])


def _tags(element: Element) -> dict[str, str]:
    return {_text(key): _text(value) for key, value in element.get("tags", {}).items() if value is not None}


def _text(value: object) -> str:
    """libosmium ends its strings with NUL, and crashes on one within."""
    return str(value).replace("\0", "")
