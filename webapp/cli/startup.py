"""Bringing Django up for a command."""

import os

from nas_engine.errors import InputError


def start_django() -> None:
    """Set Django up, and bring the database to the present schema."""
    import django
    from django.conf import settings
    from django.core.management import call_command
    from django.db import OperationalError
    from filelock import FileLock

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
    django.setup()
    try:
        # The server and its workers may start together.
        with FileLock(settings.HOME / "migrate.lock"):
            call_command("migrate", verbosity=0, skip_checks=True)
    except OperationalError as error:
        raise InputError(f"The database cannot be reached: {str(error).splitlines()[0]}") from None


def site_url() -> str:
    """`MEDNAS_URL`, or else where the server last listened."""
    from django.conf import settings

    last = settings.HOME / "address"
    return settings.PUBLIC_URL or (last.read_text() if last.exists() else "http://127.0.0.1:8000")
