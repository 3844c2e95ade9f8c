"""Ranked routes for queries: stored ones, new ones, and those of other routers."""
