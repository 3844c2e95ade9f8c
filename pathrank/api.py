"""The Python API: the names that `import pathrank` offers."""

from pathrank.analysis.choices import estimate_preferences
from pathrank.analysis.detours import find_detours
from pathrank.candidates.stage import make_candidates
from pathrank.candidates.strategies import StrategyOptions
from pathrank.costs.stage import learn_costs
from pathrank.db import connect, database_url
from pathrank.db.cluster import use_cluster
from pathrank.errors import InputError, PathRankError
from pathrank.evaluate import evaluate as evaluate_models
from pathrank.export.frames import matrix_frame, rank_frame, trips_frame
from pathrank.export.history import export_choices, export_trips
from pathrank.export.matrix_file import write_matrix
from pathrank.export.osrm import export_osrm
from pathrank.export.tour_file import write_tour
from pathrank.ingest.options import TripOptions
from pathrank.ingest.place_files import read_places, read_stops
from pathrank.ingest.proposals import read_proposals
from pathrank.ingest.queries import read_queries
from pathrank.ingest.trips import ingest_trips
from pathrank.live.remaining import remaining_routes
from pathrank.live.tracker import take_positions
from pathrank.match import MatchSettings, match_trips
from pathrank.pipeline import run
from pathrank.queries import Query
from pathrank.rankers.models import get_model
from pathrank.rankers.paper.options import PaperSettings, Variant
from pathrank.score.asked import Answer, Route, rank_queries
from pathrank.score.matrix import Matrix, reachable_area, travel_time_matrix
from pathrank.score.output import write_answers
from pathrank.score.proposals import rank_proposals
from pathrank.score.stored import score_queries
from pathrank.score.tours import Leg, latest_departures, tour_legs
from pathrank.train.classical import train_baselines
from pathrank.upkeep.forget import forget as forget_trips
from pathrank.upkeep.retrain import train_default, train_variant
from pathrank.upkeep.roads import ingest_roads
from pathrank.upkeep.update import update
from pathrank.upkeep.versions import activate, rollback, unpin

__all__ = [
    "Answer",
    "InputError",
    "Leg",
    "MatchSettings",
    "Matrix",
    "PaperSettings",
    "PathRankError",
    "Query",
    "Route",
    "StrategyOptions",
    "TripOptions",
    "Variant",
    "activate",
    "connect",
    "database_url",
    "estimate_preferences",
    "evaluate_models",
    "export_choices",
    "export_osrm",
    "export_trips",
    "find_detours",
    "forget_trips",
    "get_model",
    "ingest_roads",
    "ingest_trips",
    "latest_departures",
    "learn_costs",
    "make_candidates",
    "match_trips",
    "matrix_frame",
    "rank_frame",
    "rank_proposals",
    "rank_queries",
    "reachable_area",
    "read_places",
    "read_proposals",
    "read_queries",
    "read_stops",
    "remaining_routes",
    "rollback",
    "run",
    "score_queries",
    "take_positions",
    "tour_legs",
    "train_baselines",
    "train_default",
    "train_variant",
    "travel_time_matrix",
    "trips_frame",
    "unpin",
    "update",
    "use_cluster",
    "write_answers",
    "write_matrix",
    "write_tour",
]
