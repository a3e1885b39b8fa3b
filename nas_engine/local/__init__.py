"""A whole run in one process, with files where the server has rows."""
