"""Counts, lists and lengths of time in sentences."""

from collections.abc import Iterable

IRREGULAR_PLURALS = {
    "study": "studies",
    "class": "classes",
    "quantity": "quantities",
    "patient or lesion": "patients or lesions",
}


def plural(noun: str) -> str:
    return IRREGULAR_PLURALS.get(noun, f"{noun}s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def some(names: Iterable[object], shown: int = 5) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - shown:,} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + rest


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{round(seconds / length, 1 if seconds < 10 * length else None):g} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
