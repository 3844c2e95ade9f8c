"""Map matching: from GPS fixes, lists of roads and other routers' lines to paths on the turn graph."""

from pathrank.match.line import match_line
from pathrank.match.matcher import Matcher, prepare
from pathrank.match.routes import MatchedRoute, driven_routes
from pathrank.match.rows import read_fixes
from pathrank.match.settings import MatchSettings
from pathrank.match.stage import MatchReport, match_trips
from pathrank.match.tracks import Matches, match_tracks

__all__ = [
    "MatchReport",
    "MatchSettings",
    "MatchedRoute",
    "Matcher",
    "Matches",
    "driven_routes",
    "match_line",
    "match_tracks",
    "match_trips",
    "prepare",
    "read_fixes",
]
