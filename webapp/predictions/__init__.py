"""Predictions, answered within the request."""
