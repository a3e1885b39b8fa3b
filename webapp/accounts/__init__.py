"""People, their projects and roles, sign-in links, API tokens and the audit log."""
