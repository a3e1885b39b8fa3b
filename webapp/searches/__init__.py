"""Search runs, their trials and their epochs."""
