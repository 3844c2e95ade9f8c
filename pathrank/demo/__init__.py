"""A simulated town and its drivers, for trying PathRank without any files."""
