"""The models that runs produce."""
