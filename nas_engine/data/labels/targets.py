"""Turning the labels as they were written into what a task predicts."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from statistics import fmean, pstdev

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels.class_names import (
    UNCERTAIN,
    findings_in,
    settle_classes,
    without_placeholders,
)
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.grade_order import in_order
from nas_engine.data.labels.marks import finding_name
from nas_engine.data.labels.rows import Sheets
from nas_engine.data.labels.spelling import spelling_key, spellings, usual_spellings, words_of
from nas_engine.data.options import ImportOptions
from nas_engine.data.questions import Choice, Question, commonest
from nas_engine.tasks.findings import NO_FINDING, UNKNOWN, label_of, states_in
from nas_engine.tasks.target import Target, TaskName

_NOTHING_FOUND = re.compile(rf"no findings?|none|normal|healthy|negative|{NO_FINDING}")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_QUANTITIES = {"age", "boneage", "months", "years", "weight", "height", "volume", "size", "mm"}
_SCALES = {"grade", "stage", "rating", "score", "level", "severity"}
# With more different numbers than these, labels may be measurements and not classes.
_MOST_FRACTIONS, _MOST_WHOLE_NUMBERS = 5, 12


@dataclass
class Settled:
    drafts: list[Draft]
    names: list[str]  # one for each of a network's outputs
    original: dict[str, int]  # the names before renames, with their counts


def settle_targets(
    drafts: list[Draft], sheets: Sheets, options: ImportOptions, report: Report
) -> Settled:
    """The scans that have a label, with each written as its task reads it."""
    if options.task is None and sheets.label_column:
        _propose_task(drafts, sheets.label_column, options, report)
    return _SETTLERS[options.task or "classes"](drafts, sheets, options, report)


def target_of(task: TaskName, training_labels: list[str]) -> Target:
    if task != "regression":
        return Target(task=task)
    numbers = list(map(float, training_labels))
    return Target(task=task, centre=fmean(numbers), spread=pstdev(numbers) or 1)


def _propose_task(
    drafts: list[Draft], heading: str, options: ImportOptions, report: Report
) -> None:
    """Numbered classes stay classes. Only numbers that look measured are asked about."""
    labels = [draft.label for draft in drafts]
    read = {label: _number(label) for label in set(labels)}
    numbers = {number for number in read.values() if number is not None}
    if options.class_renames or len(numbers) < 0.8 * len(read):
        return
    words, are_whole = set(words_of(heading)), all(n.is_integer() for n in numbers)
    are_counted = (
        are_whole and bool(numbers) and max(numbers) <= len(numbers) and min(numbers) >= -1
    )
    if len(numbers) <= (_MOST_WHOLE_NUMBERS if are_whole else _MOST_FRACTIONS) or (
        are_counted and not words & _QUANTITIES
    ):
        if len(numbers) > 2 and words & _SCALES:
            report.note(
                f"The numbers in {heading} are taken to be classes. If they are ordered grades, "
                "choose the task ordinal."
            )
        return
    raise Question(
        f"the labels are {len(numbers):,} different numbers: {commonest(labels)}. What are they?",
        [
            Choice.of("A quantity to estimate.", task="regression"),
            Choice.of("Grades, in the order of their numbers.", task="ordinal"),
            Choice.of("Classes, in no order.", task="classes"),
        ],
    )


def _classes(
    drafts: list[Draft], sheets: Sheets, options: ImportOptions, report: Report
) -> Settled:
    drafts, original = settle_classes(drafts, options, report, bool(sheets.label_column))
    return Settled(drafts, sorted({draft.label for draft in drafts}), original)


def _grades(drafts: list[Draft], sheets: Sheets, options: ImportOptions, report: Report) -> Settled:
    settled = _classes(drafts, sheets, options, report)
    settled.names = in_order(settled.names, options.grades)
    report.note(f"The grades, from the lowest up: {some(settled.names, 30)}.")
    return settled


def _numbers(
    drafts: list[Draft], sheets: Sheets, options: ImportOptions, report: Report
) -> Settled:
    _refuse_unclear_commas({draft.label for draft in drafts})
    numbered = [(draft, _number(draft.label)) for draft in drafts]
    if 2 * sum(number is None for _, number in numbered) > len(drafts):
        found = commonest(draft.label for draft in drafts)
        raise InputError(f"the task regression needs numbers, but the labels are {found}.")
    for draft, number in numbered:
        if number is None:
            report.skip(draft.name, f"its label '{draft.label[:40]}' is not a number")
        draft.label = "" if number is None else f"{number:.12g}"
    drafts = without_placeholders([draft for draft in drafts if draft.label], options, report)
    return Settled(drafts, [sheets.label_column or "value"], {})


def _number(text: str) -> float | None:
    key = spelling_key(text)
    number = float(key.replace(",", ".")) if _NUMBER.fullmatch(key) else None
    return number if number is not None and isfinite(number) else None


def _refuse_unclear_commas(labels: set[str]) -> None:
    """1,250 is one and a quarter only where other labels show that commas are decimal."""
    with_comma = [label for label in labels if "," in label and _number(label) is not None]
    if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise InputError(
            f"the comma in labels such as {min(with_comma)} could mark thousands or decimals. "
            "Write the numbers without a mark for thousands, and with a decimal point."
        )


def _findings(
    drafts: list[Draft], sheets: Sheets, options: ImportOptions, report: Report
) -> Settled:
    if sheets.label_column:
        drafts = without_placeholders(drafts, options, report)
    labels = {draft.label for draft in drafts}
    states = {label: states_in(label) for label in labels} if sheets.flags else _in_text(labels)
    counts = Counter(name for draft in drafts for name, on in states[draft.label].items() if on)
    original = dict(sorted(counts.items()))
    renames = _finding_renames(original, options)
    written = {label: _renamed_label(each, renames) for label, each in states.items()}
    for draft in drafts:
        if not sheets.flags and UNCERTAIN.fullmatch(spelling_key(draft.label)):
            report.skip(draft.name, f"its label '{draft.label}' says that it is not known")
            draft.label = ""
        else:
            draft.label = written[draft.label]
    drafts = [draft for draft in drafts if draft.label]
    if unseen := [name for name in map(finding_name, sheets.flags) if name not in original]:
        report.warn(f"No scan has the finding {some(unseen)}, so it is left out.")
    names = sorted(set(filter(None, renames.values())), key=lambda name: (name.casefold(), name))
    limits.CLASSES.check(len(names))
    _check_absences(drafts, names, options)
    return Settled(drafts, names, original)


def _in_text(labels: set[str]) -> dict[str, dict[str, bool | None]]:
    """Joined findings, each in its commonest spelling. One that ends in ? is not known."""
    parts = findings_in({label for label in labels if not UNCERTAIN.fullmatch(spelling_key(label))})
    usual = usual_spellings(spellings(finding_name(p) for each in parts.values() for p in each))
    return {
        label: {
            usual[finding_name(part)]: None if part.endswith(UNKNOWN) else True
            for part in parts.get(label, ())
            if not _NOTHING_FOUND.fullmatch(spelling_key(part))
        }
        for label in labels
    }


def _finding_renames(original: dict[str, int], options: ImportOptions) -> dict[str, str]:
    given = {spelling_key(old): new for old, new in options.class_renames.items()}
    known = set(map(spelling_key, original))
    for old in (old for old in options.class_renames if spelling_key(old) not in known):
        raise InputError(f"there is no finding '{old}' to rename. There are {some(original, 30)}.")
    renamed = {name: given.get(spelling_key(name), name) for name in original}
    return {name: new and finding_name(new) for name, new in renamed.items()}


def _renamed_label(states: dict[str, bool | None], renames: dict[str, str]) -> str:
    """A merged finding is present if any of its parts is."""
    merged: dict[str, bool | None] = {}
    for name, state in states.items():
        if new := renames.get(name):
            merged[new] = merged.get(new) or state
    return label_of(dict(sorted(merged.items())))


def _check_absences(drafts: list[Draft], names: list[str], options: ImportOptions) -> None:
    if not names:
        raise InputError("no scan has any finding.")
    labels = [states_in(label) for label in {draft.label for draft in drafts}]
    always = [name for name in names if all(name in states for states in labels)]
    if always and not options.empty_findings:
        raise Question(
            f"no scan is marked as free of {some(always)}. What does an empty cell mean?",
            [
                Choice.of("The finding is absent.", empty_findings="absent"),
                Choice.of("It is not known.", empty_findings="unknown"),
            ],
        )


_SETTLERS: dict[TaskName, Callable[[list[Draft], Sheets, ImportOptions, Report], Settled]] = {
    "classes": _classes,
    "multi-label": _findings,
    "ordinal": _grades,
    "regression": _numbers,
}
