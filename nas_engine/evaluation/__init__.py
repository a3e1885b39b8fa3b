"""Scores, intervals, calibration and comparisons. No torch."""
