"""The classical rankers that a model is compared with."""
