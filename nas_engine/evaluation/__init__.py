"""Scores for predictions. No torch."""
