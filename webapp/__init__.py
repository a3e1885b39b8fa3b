"""The Django project and the `mednas` command."""
