"""Stated limits, set well above real use. Input past one is refused with a message that names it."""

MOST_ROUTES = 20  # k, the routes asked for in one query
MOST_ENUMERATED_PATHS = 1_000  # that a top-k strategy goes through for one query
MOST_FIXES_IN_TRIP = 100_000  # more than a day at one a second
MOST_ROADS_IN_PATH = 100_000
MOST_LINE_CHARACTERS = 8_000_000  # one row of a CSV file; the longest trip, written as text, fits
MOST_LINES_ABOVE_HEADER = 100
MOST_COLUMNS = 1_000
MOST_ID_CHARACTERS = 500  # of a trip, driver or query
MOST_DOCUMENT_BYTES = 100 * 2**20  # a JSON or GPX file is held in memory; tables are streamed
MOST_ROAD_POINTS = 30_000_000  # vertices in a road map: a country, but not a continent
MOST_EDGES_AT_JUNCTION = 100
MOST_WAYPOINTS = 100  # in one OSRM route
MOST_TABLE_SIDE = 1_000  # sources of an OSRM table, and destinations
MOST_MATCH_COORDINATES = 300
MOST_NEAREST = 100
MOST_MATRIX_PAIRS, MOST_MATRIX_PLACES = 4_000_000, 10_000  # as in pathrank._matrix(); places on one side
MOST_REACH_S = 7_200  # as in pathrank.reachable_area()
MOST_REQUEST_BYTES = 2**18  # of a URL, or of a body; the largest table fits with all its options
MOST_VEHICLE_SIZES = {"height": 10, "width": 10, "length": 100, "weight": 500}  # in metres and tonnes
