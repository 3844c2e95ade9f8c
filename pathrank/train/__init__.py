"""The train stage: rankers learned from candidates that stream out of PostgreSQL."""
