"""The parts of the travel-time model, which `costs/travel_times.py` puts together."""
