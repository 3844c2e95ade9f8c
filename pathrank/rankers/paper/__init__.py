"""The paper's ranker."""
