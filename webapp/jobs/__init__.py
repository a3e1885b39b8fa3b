"""Claims, heartbeats and the reconciler, shared by all background work."""
