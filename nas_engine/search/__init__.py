"""Deciding which trials to run. Pure functions of the trials so far; no torch."""
