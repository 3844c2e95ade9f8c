"""The routes that drivers took, and which of them each model may see."""
