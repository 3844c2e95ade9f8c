"""Files of queries, and the spellings of a time."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.errors import InputError, PathRankError
from pathrank.ingest.queries import parse_time, read_queries
from pathrank.queries import Query

ZONE = "Europe/Berlin"
MOMENT = datetime(2024, 7, 15, 12, 5, 9, tzinfo=UTC)
TEXT = """query_id,from_lon,from_lat,to_lon,to_lat,depart_at,driver_id,trip_count
007,10.5,50.25,-10.5,50.75,2024-07-15T12:05:09Z,12,1200
NA,10,50,11,51,,,
"""
QUERIES = [Query("007", 10.5, 50.25, -10.5, 50.75, MOMENT, "12", 1200), Query("NA", 10, 50, 11, 51)]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "queries.csv").write_bytes(text.encode())
        return read_queries(tmp_path / "queries.csv", time_zone=ZONE, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        TEXT.replace("1200", '"1,200"').replace(",12,", ",12.0,"),
        "sep=,\nSurvey of July\n" + TEXT.upper().replace("\n", ",\r\n\r\n"),
        "\ufeff" + TEXT.replace("from_", "Origin ").replace("to_", "Dest ").replace(",,,", ""),
        TEXT.replace("-10.5", "−10.5°").replace("2024-07-15T12:05:09Z", "7/15/2024 2:05:09 PM"),
        TEXT.replace("depart_at", "date,time").replace("T12:05:09Z", ",14:05:09").replace(",,,", ",,,,"),
        TEXT.replace("depart_at", "Departure (UTC)").replace("Z", ""),
    ],
    ids=range(8),
)
def test_resaved_files_give_the_same_queries(read, text):
    assert read(text) == QUERIES


def test_parquet_with_no_ids(tmp_path):
    pq.write_table(
        pa.table({"o_lon": [1], "o_lat": [2], "d_lon": [3.5], "d_lat": [4.5]}), tmp_path / "q.parquet"
    )
    assert read_queries(tmp_path / "q.parquet", time_zone=ZONE) == [Query("1", 1, 2, 3.5, 4.5)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("to_lat", "breite", "no column for to_lat"),
        ("NA,", "007,", "line 3: the id '007' is also on line 2"),
        ("50.25", "", "line 2: from_lat is empty"),
        ("50.25", "121.4", "swapped"),
        ("50.25", "#DIV/0!", "not a number of degrees"),
        ("1200", "-3", "not a count of trips"),
        ("2024-07-15T12:05:09Z", "03/04/2024 10:00", "3 April 2024.*4 March 2024"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TEXT.replace(old, new))


def test_one_date_or_an_option_settles_the_order_of_day_and_month(read):
    text = TEXT.replace("2024-07-15T12:05:09Z", "03/04/2024 10:00")
    assert read(text, time_format="mdy")[0].depart_at.month == 3
    assert read(text.replace("51,,", "51,13/04/2024,"))[0].depart_at.month == 4


@pytest.mark.parametrize(
    "text",
    [
        "1721045109",
        "1721045109000",
        "1721045109000000000",
        "1721045109.0",
        "1,721,045,109",
        "2024-07-15T12:05:09Z",
        "2024-07-15 14:05:09+02",
        "2024-07-15T06:35:09.000-05:30",
        "2024-07-15 12:05:09 UTC",
        "2024-07-15 14:05:09",
        "2024/7/15 14:05:09",
        "20240715140509",
        "20240715T120509Z",
        "15.07.24 14:05:09",
        "15-Jul-2024 14:05:09",
        "July 15th, 2024 at 2:05:09\u202fPM",
        "Mon, 15 Jul 2024 12:05:09 GMT",
        "Mon Jul 15 14:05:09 2024",
    ],
)
def test_spellings_of_one_instant(text):
    assert parse_time(text, ZONE) == MOMENT


@given(st.integers(400_000_000, 2_000_000_000), st.sampled_from([ZONE, "America/St_Johns", "Asia/Kathmandu"]))
def test_local_times_agree_with_the_standard_library(seconds, zone):
    local = datetime.fromtimestamp(seconds, ZoneInfo(zone)).replace(fold=0)
    assert parse_time(f"{local:%d %B %Y %I:%M:%S %p}", zone).timestamp() == local.timestamp()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a time"),
        ("soon", "not a time"),
        ("2024-02-30 10:00", "not a time"),
        ("2024-07-15 25:00", "not a time"),
        ("2024-07-15 10:00 CEST", "not a time"),
        ("10:00", "no date"),
        ("2024-03-31 02:30", "skipped"),
        ("45488.5", "--time-format spreadsheet"),
        ("1.72105E+12", "a spreadsheet rounded"),
        ("1900-01-01", "not between 1980 and 2100"),
    ],
)
def test_what_is_not_a_time_is_refused(text, message):
    with pytest.raises(PathRankError, match=message):
        parse_time(text, ZONE)
