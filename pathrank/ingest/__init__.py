"""Read the files that users bring: roads, trips, queries and proposed routes."""
