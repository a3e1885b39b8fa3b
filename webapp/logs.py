"""Log lines that say what failed and where, and hold nothing that came from a user's files."""

import logging
import traceback
from typing import Any


class WithoutData(logging.Formatter):
    """An error's message may quote a file's name, a row or a DICOM tag, so it is left out."""

    def format(self, record: logging.LogRecord) -> str:
        record = logging.makeLogRecord(vars(record) | {"exc_text": None})
        if match := getattr(getattr(record, "request", None), "resolver_match", None):
            # Its path may hold a sign-in link.
            record.msg, record.args = "A request to %s failed", (match.route,)
        elif record.name.startswith("django.security"):
            # Anyone can cause these, and the logger's name gives the reason.
            record.msg, record.args, record.exc_info = "A request was refused", (), None
        elif record.name.startswith("celery.app.trace"):
            record.msg, record.args = "A task was abandoned", ()
        elif record.name.startswith(("celery", "kombu")):
            record.exc_info = None  # the broker is away, as the line itself says
        return super().format(record)

    def formatException(self, info: Any) -> str:
        error, parts = info[1], list[str]()
        while error and len(parts) < 5:
            cause = f": {error.strerror}" if isinstance(error, OSError) and error.errno else ""
            frames = "".join(traceback.format_tb(error.__traceback__))
            parts.append(f"Traceback:\n{frames}{type(error).__qualname__}{cause}")
            error = error.__cause__ or error.__context__
        return "\nCaused by: ".join(parts)


def configuration(level: str) -> dict[str, Any]:
    # A library's warning may quote what it read. The import's own findings are on its page.
    logging.captureWarnings(True)
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "plain": {
                "()": WithoutData,
                "fmt": "%(asctime)s %(levelname)s %(name)s[%(process)d]: %(message)s",
            }
        },
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["console"], "level": "WARNING"},
        "loggers": {
            "webapp": {"level": level},
            **{name: {"level": "ERROR"} for name in ("django", "waitress.queue", "axes")},
            "py.warnings": {"level": "ERROR"},
        },
    }
