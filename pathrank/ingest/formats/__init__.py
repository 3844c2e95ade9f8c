"""From bytes to rows, knowing nothing of roads or trips."""
