"""Learn which routes drivers take, and rank the alternatives."""
