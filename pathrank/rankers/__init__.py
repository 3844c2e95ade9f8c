"""The ways to rank a query's candidates: baselines, learned costs and neural models."""
