"""Results by the label sheet's other columns, such as sex, age and site."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from nas_engine.core.values import Value
from nas_engine.evidence.sharing import HELD_BACK, NOT_GIVEN, as_numbers
from nas_engine.tasks.decision import Decision, Rule
from nas_engine.tasks.intervals import Metrics
from nas_engine.tasks.measurers import measurer_for
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.task import Task

MOST_COLUMNS, MOST_VALUES, BANDS = 30, 12, 4
# A column with more numbers than this is a measurement, and not a set of codes.
MOST_CODES = 8
FEWEST_PATIENTS, FEWEST_IN_A_CLASS = 10, 5
MISSING, REST = "(not given)", "(all others)"


class Subgroup(Value):
    column: str
    value: str
    patients: int
    metrics: Metrics  # none for a group that is too small


def subgroups(
    scans: Predictions, columns: list[dict[str, str]], task: Task[Any], decision: Rule | None
) -> Iterator[Subgroup]:
    """`columns` has each scan's cells. Metrics are over patients."""
    for column in list(dict.fromkeys(name for cells in columns for name in cells))[:MOST_COLUMNS]:
        names, order = grouped([cells.get(column, "").strip() for cells in columns])
        parts = {name: scans.where(names == name).patients() for name in order if name in names}
        # A column of ids, or of one value, divides nothing.
        shared = [
            n for n, part in parts.items() if part.patient_count > 1 and n not in (REST, MISSING)
        ]
        if len(parts) > 1 and shared and np.mean(names == REST) < 0.9:
            for name, part in parts.items():
                found = _metrics(part, task, decision)
                yield Subgroup(
                    column=column, value=name, patients=part.patient_count, metrics=found
                )


def _metrics(part: Predictions, task: Task[Any], decision: Rule | None) -> Metrics:
    """A score on a handful of patients would only invite a story about noise."""
    if part.patient_count < FEWEST_PATIENTS:
        return {}
    found = measurer_for(task, part, decision).in_brief()
    if not isinstance(decision, Decision) or task.names[2:]:
        return found
    is_positive = part.labels == decision.positive
    has_few = {
        name: len(np.unique(part.groups[chosen])) < FEWEST_IN_A_CLASS
        for name, chosen in (("sensitivity", is_positive), ("specificity", ~is_positive))
    }
    has_few["auc"] = any(has_few.values())
    return {name: None if has_few.get(name) else each for name, each in found.items()}


def grouped(cells: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each cell's group, and the groups in order. Letter case makes no difference."""
    given = Counter(cell for cell in cells if cell.casefold() not in NOT_GIVEN)
    del given[HELD_BACK]
    numbers = as_numbers(cells)
    if numbers is not None and len(set(numbers[~np.isnan(numbers)])) > MOST_CODES:
        return _banded(numbers)
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in given.most_common():
        counts[spellings.setdefault(cell.casefold(), cell)] += count
    kept = {name.casefold(): name for name, _ in counts.most_common(MOST_VALUES)}
    names = [MISSING if c.casefold() in NOT_GIVEN else kept.get(c.casefold(), REST) for c in cells]
    return np.array(names, object), [*sorted(kept.values()), REST, MISSING]


def _banded(numbers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    edges = np.unique(np.nanquantile(numbers, np.arange(1, BANDS) / BANDS, method="nearest"))
    inner = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    order = [f"under {edges[0]:g}", *inner, f"{edges[-1]:g} and over", MISSING]
    bands = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))
    return np.array(order, object)[bands], order
