"""The present: positions as they come, the traffic that they show, and vehicles under way."""
