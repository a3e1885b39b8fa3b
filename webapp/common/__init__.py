"""Pieces that the pages and the API of several apps share."""
