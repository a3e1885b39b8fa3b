"""Users, their projects, sign-in links and API tokens."""
