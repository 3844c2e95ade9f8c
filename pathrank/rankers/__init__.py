"""The ways to rank a query's candidates, and the models that store them."""
