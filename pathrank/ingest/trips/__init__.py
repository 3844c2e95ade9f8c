"""GPS fixes and matched paths, from files and tables into `trip`."""

from pathrank.ingest.trips.load import ingest_trips
from pathrank.ingest.trips.report import TripsReport

__all__ = ["TripsReport", "ingest_trips"]
