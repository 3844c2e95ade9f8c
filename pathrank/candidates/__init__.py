"""Alternative routes, which pgRouting finds."""
