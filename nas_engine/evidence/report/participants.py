"""Who is in each split and cohort, by the sheet's columns that may be shared."""

from collections.abc import Iterator, Sequence

import numpy as np

from nas_engine.core.wording import plural
from nas_engine.data.manifest import SPLITS
from nas_engine.evidence.overview import title_of
from nas_engine.evidence.roster import ScoredScan
from nas_engine.evidence.sharing import as_numbers
from nas_engine.evidence.study import Study
from nas_engine.evidence.subgroups import MISSING, MOST_CODES, grouped

SPLIT_NAMES = {"train": "Training", "val": "Validation", "test": "Test"}
MOST_COLUMNS = 12


def participants(study: Study, externals: Sequence[str]) -> list[list[str]]:
    """A table with a header. A patient counts once, with the cells of their first scan."""
    own = list(zip(study.manifest.cases, study.own_roster.scans, strict=True))
    cohorts = {SPLIT_NAMES[name]: [s for case, s in own if case.split == name] for name in SPLITS}
    cohorts |= {title_of(study, name): study.roster(name).scans for name in externals}
    cohorts = {title: scans for title, scans in cohorts.items() if scans}
    people = [_one_each(scans) for scans in cohorts.values()]
    columns = dict.fromkeys(column for scans in people for scan in scans for column in scan.columns)
    return [
        ["", *cohorts],
        [plural(study.own_roster.unit).capitalize(), *(f"{len(each):,}" for each in people)],
        *(row for column in list(columns)[:MOST_COLUMNS] for row in _rows(column, people)),
    ]


def _one_each(scans: list[ScoredScan]) -> list[ScoredScan]:
    return list({scan.patient or f"/{scan.file}": scan for scan in reversed(scans)}.values())


def _rows(column: str, people: list[list[ScoredScan]]) -> Iterator[list[str]]:
    cells = [scan.columns.get(column, "").strip() for scans in people for scan in scans]
    ends, numbers = np.cumsum(list(map(len, people)))[:-1], as_numbers(cells)
    if numbers is not None and len(set(numbers[~np.isnan(numbers)])) > MOST_CODES:
        yield [f"{column}: median (quartiles)", *map(_quartiles, np.split(numbers, ends))]
        names, order = np.where(np.isnan(numbers), MISSING, ""), [MISSING]
    else:
        names, order = grouped(cells)
    for name in (name for name in order if name in names):
        parts = np.split(names == name, ends)
        yield [f"{column}: {name}", *(f"{part.sum():,} ({part.mean():.0%})" for part in parts)]


def _quartiles(numbers: np.ndarray) -> str:
    if np.isnan(numbers).all():
        return ""
    low, middle, high = np.nanquantile(numbers, [0.25, 0.5, 0.75])
    return f"{middle:.3g} ({low:.3g} to {high:.3g})"
