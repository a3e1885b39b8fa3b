from django.conf import settings


def site_url() -> str:
    """`MEDNAS_URL`, or else where the server last listened."""
    last = settings.HOME / "address"
    return settings.PUBLIC_URL or (last.read_text() if last.exists() else "http://127.0.0.1:8000")
