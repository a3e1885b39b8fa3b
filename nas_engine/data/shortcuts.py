"""Whether the label follows how a scan was made or saved, which a network would learn instead."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nas_engine.data.labels.spelling import NO_VALUE, spellings, usual_spellings, words_of
from nas_engine.data.manifest import Case, number_groups
from nas_engine.tasks.task import Task

_ORIGIN = re.compile(
    r"source|origin|site|cent(re|er)|hospital|clinic|institut\w*|scanner|device|camera|machine|"
    r"manufacturer|vendor|dataset|collection|cohort|protocol|batch|lab|station"
)
_IN_THE_BODY = re.compile(r"anatom\w*|body|tumou?r|lesion|primary|biopsy")
IMAGE_SIZE, FILE_SIZE, SCANNER = "image size", "file size in kB", "scanner in the header"
_BANDS, _MOST_GROUPS, _FEWEST_PATIENTS = 4, 12, 5
# The group must explain this share of the label's variance, and not by chance.
_LEAST_EXPLAINED, _MOST_CHANCE = 0.1, 0.001


@dataclass(frozen=True)
class Shortcut:
    column: str
    contrast: str  # between the two groups that differ most

    @property
    def sentence(self) -> str:
        return (
            f"The label follows the {self.column}: {self.contrast}. A network can learn that in "
            "place of the disease. Results are also given within each group."
        )


def circumstances(case: Case) -> dict[str, str]:
    """What is known of how it was made and saved, apart from the sheet."""
    known = {
        IMAGE_SIZE: case.sides and "{}×{}".format(*case.sides),
        FILE_SIZE: case.file_bytes and f"{case.file_bytes / 1000:.3g}",
        SCANNER: case.scanner,
    }
    return {name: value for name, value in known.items() if value}


def shortcuts(cases: Sequence[Case], task: Task[Any]) -> Iterator[Shortcut]:
    """From one scan of each patient outside the test split."""
    cases = [case for case in cases if case.split != "test"]
    cases = list(dict(zip(number_groups([c.group for c in cases]), cases, strict=True)).values())
    if len(cases) < 2 * _FEWEST_PATIENTS:
        return
    labels = task.encoded([case.label for case in cases])
    truth = np.eye(len(task.names))[labels] if task.is_exclusive else labels.reshape(len(cases), -1)
    rows = [case.extra | circumstances(case) for case in cases]
    for column in dict.fromkeys(name for row in rows for name in row):
        if column in (IMAGE_SIZE, FILE_SIZE, SCANNER) or _names_an_origin(column):
            groups = _groups(column, [row.get(column, "") for row in rows])
            if contrast := _contrast(groups, truth, task):
                yield Shortcut(column, contrast)


def _names_an_origin(heading: str) -> bool:
    words = words_of(heading)
    return any(map(_ORIGIN.fullmatch, words)) and not any(map(_IN_THE_BODY.fullmatch, words))


def _groups(column: str, cells: list[str]) -> np.ndarray:
    """Each scan's group in words. It is empty where the group is rare or not known."""
    if column == IMAGE_SIZE and len(set(cells)) > _MOST_GROUPS:
        return _quarters([np.prod(list(map(int, cell.split("×")))) for cell in cells], "scans")
    if column == FILE_SIZE:
        return _quarters([float(cell or 0) for cell in cells], "files")
    usual = usual_spellings(spellings(cells))
    named = [usual.get(cell, "") if cell.casefold() not in NO_VALUE else "" for cell in cells]
    common = {
        n for n, count in Counter(named).most_common(_MOST_GROUPS) if count >= _FEWEST_PATIENTS
    }
    return np.array([f"“{name}”" if name and name in common else "" for name in named], object)


def _quarters(sizes: list[Any], what: str) -> np.ndarray:
    ranks = ("smallest", "second smallest", "second largest", "largest")
    edges = np.quantile(sizes, np.arange(1, _BANDS) / _BANDS)
    return np.array([f"the {rank} {what}" for rank in ranks], object)[np.searchsorted(edges, sizes)]


def _contrast(groups: np.ndarray, truth: np.ndarray, task: Task[Any]) -> str | None:
    """By an analysis of variance, for the output that the groups explain best."""
    from scipy.special import fdtrc

    best, contrast = _LEAST_EXPLAINED, None
    for name, column in zip(task.names, truth.T, strict=True):
        known = (groups != "") & ~np.isnan(column)
        titles, group_of, sizes = np.unique(groups[known].astype(str), False, True, True)
        values, between, within = column[known], len(titles) - 1, known.sum() - len(titles)
        if between < 1 or within < 1 or not np.ptp(values):
            continue
        means = np.bincount(group_of, values) / sizes
        explained = min(means[group_of].var() / values.var(), 1 - 1e-9)
        chance = fdtrc(between, within, explained / between / ((1 - explained) / within))
        # Of two classes, which explain alike, the rarer is named.
        is_better = explained > best + 1e-9 or (explained > best - 1e-9 and values.mean() < 0.5)
        if is_better and chance * len(task.names) < _MOST_CHANCE:
            low, high = means.argmin(), means.argmax()
            shown = "{:.3g} on average in {}" if task.link == "identity" else "{:.1%} of {}"
            ends = (shown.format(means[at], titles[at]) for at in (low, high))
            best, contrast = explained, f"“{name}” is {' and '.join(ends)}"
    return contrast
