"""Dealing patients into the folds of a cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data import splits
from nas_engine.data.labels.headings import called
from nas_engine.data.labels.spelling import NO_VALUE, spellings, usual_spellings
from nas_engine.data.manifest import Manifest, SplitName
from nas_engine.data.options import Folding

MOST_FOLDS = 50


@dataclass(frozen=True)
class Fold:
    """One of the searches. Its scans are given by their places in the manifest."""

    number: int
    repeat: int
    title: str
    train: np.ndarray
    val: np.ndarray
    held: np.ndarray
    last_split: SplitName  # of those that the folds draw on


def deal(manifest: Manifest, choices: Folding, usable: np.ndarray) -> list[Fold]:
    """Of the `usable` scans, all but those of a test split that came with the dataset."""
    cases = [manifest.cases[at] for at in usable]
    places = usable[[case.split != "test" or not manifest.test_is_given for case in cases]]
    task, units = manifest.task, _units(manifest)[places]
    labels = task.encoded([manifest.cases[at].label for at in places])
    strata = task.strata(labels)
    last_split: SplitName = "val" if manifest.test_is_given else "test"
    folds: list[Fold] = []
    for repeat in range(choices.fold_repeats):
        seed = manifest.options.split_seed + repeat
        if choices.fold_column:
            parts = _by_column(manifest, places, choices.fold_column)
        else:
            parts = _at_random(strata, units, choices.folds or 0, seed)
        for title, is_held in parts:
            # A patient with scans at two hospitals trains neither one's model.
            rest = np.flatnonzero(~np.isin(units, units[is_held]))
            if task.is_exclusive and (lost := set(labels) - set(labels[rest])):
                raise InputError(
                    f"Without {title}, no scan of “{task.decode(lost.pop())}” is left to train "
                    "on. Leave that class out, or choose other folds."
                )
            is_val = splits.resplit(strata[rest], units[rest], manifest.options.val_share, seed)
            sides = (places[rest[~is_val]], places[rest[is_val]], places[is_held])
            folds.append(Fold(len(folds), repeat, title, *sides, last_split))
    return folds


def _units(manifest: Manifest) -> np.ndarray:
    """A number for each scan, shared by one patient's scans and by copies."""
    firsts: dict[str | int, int] = {}
    links = [
        (at, first)
        for at, case in enumerate(manifest.cases)
        for mark in (case.digest, case.cluster)
        if mark is not None and (first := firsts.setdefault(mark, at)) != at
    ]
    groups = manifest.group_numbers()
    return np.array(splits.joined(groups, links) if links else groups)


def _at_random(
    strata: np.ndarray, units: np.ndarray, count: int, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Like cards, one stratum after another. A patient goes with the rarest of their own."""
    _, unit_of = np.unique(units, return_inverse=True)
    if unit_of.max() + 1 < count:
        raise InputError(f"{count} folds need as many patients, and there are {unit_of.max() + 1}.")
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
    rarest = np.full(unit_of.max() + 1, rarity.max())
    np.minimum.at(rarest, unit_of, rarity)
    order = np.lexsort((np.random.default_rng(seed).random(len(rarest)), rarest))
    fold_of = np.argsort(order)[unit_of] % count
    return ((f"fold {number + 1}", fold_of == number) for number in range(count))


def _by_column(
    manifest: Manifest, places: np.ndarray, name: str
) -> Iterator[tuple[str, np.ndarray]]:
    cases, column = [manifest.cases[at] for at in places], sheet_column(manifest, name)
    cells = [case.extra.get(column, "") for case in cases]
    if blank := [
        c.file for c, cell in zip(cases, cells, strict=True) if cell.casefold() in NO_VALUE
    ]:
        raise InputError(f"The column {column} gives no fold for {some(blank, 3)}.")
    usual = usual_spellings(spellings(cells))
    values = np.array([usual[cell] for cell in cells], object)
    if not 2 <= len(names := sorted(set(values))) <= MOST_FOLDS:
        raise InputError(f"Folds need 2 to {MOST_FOLDS} values, and {column} has {len(names):,}.")
    return ((f"{column} {value}", values == value) for value in names)


def sheet_column(manifest: Manifest, name: str) -> str:
    """The one that a user means, among those that have no other role."""
    columns = list(dict.fromkeys(column for case in manifest.cases for column in case.extra))
    if found := called(name, columns):
        return found[0]
    others = f"It has {some(columns, 30)}" if columns else "It has none"
    raise InputError(f"The label sheet has no further column called '{name}'. {others}.")
