"""Uploaded scans, and each reading of their labels and splits."""
