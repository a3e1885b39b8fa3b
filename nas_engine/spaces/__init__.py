"""Architectures as immutable JSON values, and the changes that searches make to them."""
