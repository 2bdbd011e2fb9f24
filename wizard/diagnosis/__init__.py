"""Verdicts: what a run is doing, and why it ended. Pure functions of what the hosts reported."""
