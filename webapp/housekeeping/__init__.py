"""Work across all the apps: deleting, sweeping, backups, and the state of the server."""
