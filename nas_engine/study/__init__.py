"""A finished run and the evidence on it, alike for the command line and the server. No torch."""
