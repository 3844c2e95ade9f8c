"""Formats that are known and not read, each with a way to convert it."""

from pathlib import Path
from typing import Any

from pathrank.errors import InputError

OWNTRACKS_FIXES = '.. | select(._type? == "location") | {driver: .tid, time: .tst, lon, lat}'
GPSBABEL = "Convert it with `gpsbabel -i {} -f FILE -o gpx -F FILE.gpx`."
UNREAD_FORMATS = {
    ".fit": "a Garmin FIT file. " + GPSBABEL.format("garmin_fit"),
    ".tcx": "a Garmin TCX file. " + GPSBABEL.format("gtrnctr"),
    ".gdb": "a Garmin MapSource file. " + GPSBABEL.format("gdb"),
    ".sbp": "a NaviGPS log. " + GPSBABEL.format("sbp"),
    ".rec": "an OwnTracks Recorder log. Convert it with `cut -f3 FILE | jq -c '"
    + OWNTRACKS_FIXES
    + "' > FILE.jsonl`.",
    ".ubx": "a u-blox binary log. Have u-center save its NMEA sentences.",
    **dict.fromkeys((".feather", ".arrow", ".orc", ".avro"), "not read. Save it as Parquet."),
    **dict.fromkeys(
        (".pkl", ".pickle"), "a pickle. Pass the frame to `pathrank.ingest_trips`, or save it as Parquet."
    ),
    **dict.fromkeys(
        (".sqlite", ".gml", ".tab", ".mif"), "not read. Convert it with `ogr2ogr FILE.gpkg FILE`."
    ),
}
GOOGLE_TIMELINE_FIXES = '.semanticSegments[].timelinePath[]? | {time, location: (.point | gsub("°"; ""))}'
# By a member that only their documents or records have: what they are, and the jq filter that gives their fixes.
UNREAD_JSON = {
    "_type": ("an OwnTracks export", OWNTRACKS_FIXES),
    "latitudeE7": ("Google Takeout's location history", ".locations[]"),
    "semanticSegments": ("a Google Timeline export", GOOGLE_TIMELINE_FIXES),
    "timelineObjects": (
        "Google Takeout's semantic location history",
        ".timelineObjects[].activitySegment.simplifiedRawPath.points[]?",
    ),
    "timelinePath": (
        "a Google Timeline export",
        ".[] | .startTime as $start | .timelinePath[]? | {trip_id: $start, location: .point[4:]}",
    ),
}
RECORDS_LOOKED_AT = 100


def refuse_known_json(file: Path, document: Any) -> None:
    wrapped = document.get("locations", document.get("data")) if isinstance(document, dict) else None
    records = wrapped if isinstance(wrapped, list) else document if isinstance(document, list) else [document]
    members = {name for record in records[:RECORDS_LOOKED_AT] if isinstance(record, dict) for name in record}
    if wrapped is None:
        members.discard("latitudeE7")  # a plain list of those is read
    for member in members & UNREAD_JSON.keys():
        what, jq_filter = UNREAD_JSON[member]
        raise InputError.at(file, f"is {what}. Convert it with `jq -c '{jq_filter}' FILE > FILE.jsonl`.")
