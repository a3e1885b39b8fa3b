"""One reader for each file format. Their errors give the cause; callers add the name."""
