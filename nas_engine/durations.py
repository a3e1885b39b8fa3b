"""Lengths of time in words."""


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{round(seconds / length, 1 if seconds < 10 * length else None):g} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
