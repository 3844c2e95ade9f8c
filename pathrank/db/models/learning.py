"""Cost sets, candidates and models."""
