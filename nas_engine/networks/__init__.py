"""Architectures built as torch modules, and weights carried from parent to child."""
