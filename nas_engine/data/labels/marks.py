"""How people mark a finding as present, absent or uncertain in a column of its own."""

from collections.abc import Iterable, Sequence

from nas_engine.core.errors import InputError
from nas_engine.data.labels.spelling import spelling_key
from nas_engine.tasks.findings import JOINER, UNKNOWN, label_of

_PRESENT = ("1", "yes", "y", "true", "x", "+", "positive", "pos", "present")
_ABSENT = ("0", "no", "n", "false", "-", "negative", "neg", "absent")
_UNCERTAIN = ("-1", "0.5", "0,5", "?", "u", "uncertain", "unsure", "unknown", "maybe", "equivocal")
_EMPTY = ("", "na", "n/a", "#n/a", "nan", "null")
_MEANINGS = dict.fromkeys(_UNCERTAIN + _EMPTY) | {
    mark: mark in _PRESENT for mark in _PRESENT + _ABSENT
}


def holds_marks(cells: Iterable[str]) -> bool:
    marks = set(map(spelling_key, set(cells)))
    return marks <= _MEANINGS.keys() and not marks.isdisjoint(_PRESENT)


def finding_name(heading: str) -> str:
    """Without the signs that a label is written with."""
    return heading.replace(JOINER, "/").rstrip(f"{UNKNOWN} ") or "finding"


def findings_label(headings: Sequence[str], cells: Sequence[str], empty: str) -> str:
    """Empty where nothing is known. `empty` is what an empty cell means: unknown or absent."""
    states = {}
    for heading, cell in zip(headings, cells, strict=True):
        if (mark := spelling_key(cell)) not in _MEANINGS:
            raise InputError(
                f"the column {heading} holds '{cell[:40]}'. A finding is 1 or yes where present, "
                "0 or no where absent, and empty or -1 where that is not known."
            )
        is_absent = mark in _EMPTY and empty == "absent"
        states[finding_name(heading)] = False if is_absent else _MEANINGS[mark]
    return "" if set(states.values()) == {None} else label_of(states)
