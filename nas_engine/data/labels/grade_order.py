"""Putting grades in order, by the user's list, by their numbers or by their words."""

import re
from collections.abc import Callable

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.labels.spelling import spelling_key, words_of
from nas_engine.data.options import listed

_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)?")
_ROMAN = ("0", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_RISING_WORDS = (
    "no|non|none|normal|absent|healthy|negative",
    "doubtful|trace|minimal",
    "mild|slight|low|early",
    "moderate|medium|intermediate",
    "severe|marked|high|advanced",
    "proliferative|proliferate|critical",
)


def in_order(names: list[str], given: str | None) -> list[str]:
    if given:
        keys = list(map(spelling_key, listed(given)))
        if missing := [name for name in names if spelling_key(name) not in keys]:
            raise InputError(f"the grades in order leave out {some(missing)}.")
        return sorted(names, key=lambda name: keys.index(spelling_key(name)))
    readings: tuple[Callable[[str], float | None], ...] = (_by_number, _by_numeral, _by_word)
    for rank in readings:
        ranks = {rank(name): name for name in names}
        if None not in ranks and len(ranks) == len(names):
            return [ranks[each] for each in sorted(r for r in ranks if r is not None)]
    raise InputError(
        f"the order of the grades {some(names, 30)} is not clear. List them from the lowest up in "
        "the option grades, with commas between."
    )


def _by_number(name: str) -> float | None:
    numbers = _NUMBER.findall(name)
    return float(numbers[0].replace(",", ".")) if len(numbers) == 1 else None


def _by_numeral(name: str) -> float | None:
    ranks = [_ROMAN.index(word) for word in words_of(name) if word in _ROMAN]
    return ranks[0] if len(ranks) == 1 else None


def _by_word(name: str) -> float | None:
    words = words_of(name)
    ranks = [
        rank for rank, each in enumerate(_RISING_WORDS) if any(w in each.split("|") for w in words)
    ]
    if len(ranks) != 1:
        return None
    # Very mild lies below mild, and very severe above severe.
    return ranks[0] + ("very" in words) * (0.5 if ranks[0] > len(_RISING_WORDS) / 2 else -0.5)
