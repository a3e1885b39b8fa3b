"""Giving every scan its split, with no patient and no copy on both sides."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data import splits
from nas_engine.data.findings import Report
from nas_engine.data.importing import duplicates
from nas_engine.data.importing.probed import Probed
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.manifest import SPLITS, number_groups
from nas_engine.data.options import ImportOptions
from nas_engine.data.questions import Choice, Question
from nas_engine.tasks.task import Task

_LARGEST_CLUSTER = 1 / 3  # of a class's patients; a larger one would unbalance the split
_OTHER_LABEL = "Identical scans with different labels"


class NearCopy(NamedTuple):
    one: Draft
    other: Draft
    is_turned: bool  # flipped or rotated, which only happens on purpose


def settle_given_split(
    drafts: list[Draft], is_stated: bool, options: ImportOptions, report: Report
) -> list[Draft]:
    """Keep, refuse or discard the split that came with the data. It needs no pixels.

    A lone train folder, whose test folder had no labels, is no split. A column that `is_stated` is.
    """
    given = {draft.split for draft in drafts}
    if options.replaces_given_split or (given == {"train"} and not is_stated):
        for draft in drafts:
            draft.split = None
    if not any(draft.split for draft in drafts):
        return drafts
    sides = defaultdict(set)
    for draft in drafts:
        if draft.split is None:
            report.skip(draft.name, "it has no split, while other scans do")
        elif draft.group is not None:
            sides[draft.group].add(draft.split)
    if shared := [group for group, found in sides.items() if len(found) > 1]:
        listed = some(f"{group} ({' and '.join(sorted(sides[group]))})" for group in shared)
        raise Question(
            f"the given split puts the same patient or lesion on two sides: {listed}. Scores "
            "would be too high. Are they the same people?",
            [
                Choice.of(
                    "Yes: draw a new split that keeps each on one side.", split_column="none"
                ),
                Choice.of("No: the numbering starts again in each split.", ids_restart="true"),
            ],
        )
    return [draft for draft in drafts if draft.split]


def all_for_testing(scans: list[Probed]) -> list[Probed]:
    if not scans:
        raise InputError("it has no labelled scan to use.")
    for scan in scans:
        scan.draft.split = "test"
    return scans


def partition(
    scans: list[Probed], task: Task[Any], options: ImportOptions, report: Report
) -> list[Probed]:
    scans = _without_contradictions(scans, report)
    drafts = [scan.draft for scan in scans]
    _check_classes(drafts, task)
    given, near = {draft.split for draft in drafts}, _near_copies(scans)
    if given == {None}:
        _draw(drafts, near, task, options, with_test=True)
    elif "val" not in given and "train" in given:
        _draw([d for d in drafts if d.split == "train"], near, task, options, with_test=False)
        report.note("No validation split was given, so one was drawn from training.")
    scans = _without_leaks(scans, near, report)
    drafts = [scan.draft for scan in scans]
    _check_sides(drafts, task, options, report)
    _mark_clusters(drafts, near, task)
    _report_near_copies(drafts, near, report)
    _report_shared_headers(drafts, report)
    return scans


def _check_classes(drafts: list[Draft], task: Task[Any]) -> None:
    labels = {draft.label for draft in drafts}
    if len(labels) < 2:
        one, two = ("class", "classes") if task.is_exclusive else ("label", "different labels")
        found = f"only the {one} '{labels.pop()}'" if labels else "no labelled scan to use"
        raise InputError(f"at least two {two} are needed, but it has {found}.")


def _strata(drafts: list[Draft], task: Task[Any]) -> np.ndarray:
    """Numbered from 0. Classes go by their names, so that no order of them changes a split."""
    labels = [draft.label for draft in drafts]
    heaps = labels if task.is_exclusive else task.strata(task.encoded(labels))
    return np.unique(heaps, return_inverse=True)[1]


def _draw(
    drafts: list[Draft],
    near: list[NearCopy],
    task: Task[Any],
    options: ImportOptions,
    with_test: bool,
) -> None:
    labels = _strata(drafts, task)
    totals = np.bincount(labels)
    plan = [(options.val_per_class, options.val_share)]
    if with_test:
        plan.append((options.test_per_class, options.test_share))
    targets = np.array(
        [totals * share if count is None else np.full(len(totals), count) for count, share in plan]
    )
    if (short := np.flatnonzero(targets.sum(axis=0) >= totals)).size:
        raise InputError(
            f"the class '{drafts[(labels == short[0]).argmax()].label}' has {totals[short[0]]} "
            "scans, too few for the validation and test counts and some to train on."
        )
    groups, links = number_groups([draft.group for draft in drafts]), _links(drafts, near)
    sides = splits.draw(labels, np.array(groups), targets, options.split_seed)
    if any(sides[one] != sides[other] for one, other in links):
        sides = splits.draw(
            labels, _with_copies(groups, links, labels), targets, options.split_seed
        )
    for draft, side in zip(drafts, sides, strict=True):
        draft.split = SPLITS[side]


def _links(drafts: list[Draft], near: list[NearCopy]) -> list[tuple[int, int]]:
    places = {draft.name: at for at, draft in enumerate(drafts)}
    names_linked = ((copy.one.name, copy.other.name) for copy in near)
    return [(places[a], places[b]) for a, b in names_linked if a in places and b in places]


def _mark_clusters(drafts: list[Draft], near: list[NearCopy], task: Task[Any]) -> None:
    """For later splits, such as folds."""
    if links := _links(drafts, near):
        groups = number_groups([draft.group for draft in drafts])
        wider = _with_copies(groups, links, _strata(drafts, task))
        for at in {at for link in links for at in link}:
            drafts[at].cluster = int(wider[at])


def _with_copies(groups: list[int], links: list[tuple[int, int]], labels: np.ndarray) -> np.ndarray:
    """Patients joined by near duplicates, unless so many are alike that they are no copies."""
    own, wider = np.array(groups), np.array(splits.joined(groups, links))
    patients = np.bincount(np.unique([wider, own], axis=1)[0])[wider]
    in_class = np.bincount(np.unique([labels, own], axis=1)[0])[labels]
    crowds = wider[patients > _LARGEST_CLUSTER * in_class]
    return np.where(np.isin(wider, crowds), own, wider)


def _near_copies(scans: list[Probed]) -> list[NearCopy]:
    distinct = list({scan.digest: scan for scan in scans if scan.sketch}.values())
    sketches = [scan.sketch or b"" for scan in distinct]
    return [
        NearCopy(
            distinct[a].draft, distinct[b].draft, duplicates.is_turned(sketches[a], sketches[b])
        )
        for a, b in duplicates.near_pairs(sketches)
    ]


def _copies(scans: list[Probed]) -> list[list[Draft]]:
    by_digest = defaultdict(list)
    for scan in scans:
        by_digest[scan.digest].append(scan.draft)
    return [drafts for drafts in by_digest.values() if len(drafts) > 1]


def _without_contradictions(scans: list[Probed], report: Report) -> list[Probed]:
    dropped = set()
    for copies in _copies(scans):
        examples = {draft.label: draft.name for draft in copies}
        if len(examples) == 1:
            continue
        for draft in copies:
            twin = next(name for label, name in examples.items() if label != draft.label)
            cause = f"it is identical to {twin}, which has another label"
            if draft.split in ("val", "test"):
                stays = f"{draft.name}: {cause}; it stays in the given {draft.split} split"
                report.warn(stays, _OTHER_LABEL)
            else:
                report.warn(f"{draft.name}: skipped, because {cause}", _OTHER_LABEL)
                dropped.add(draft.name)
    return [scan for scan in scans if scan.draft.name not in dropped]


def _without_leaks(scans: list[Probed], near: list[NearCopy], report: Report) -> list[Probed]:
    leaks = {}
    for copies in _copies(scans):
        first = next((draft for draft in copies if draft.split != "train"), copies[0])
        for draft in copies:
            cause = f"it is an exact copy of {first.name} in the {first.split} split"
            if draft.split == "train" and first.split != "train":
                leaks[draft.name] = cause
            elif draft is not first:
                report.remark(draft.name, cause, "Exact copies that are kept")
    for copy in near:
        for draft, held in ((copy.one, copy.other), (copy.other, copy.one)):
            if copy.is_turned and draft.split == "train" and held.split != "train":
                cause = f"it is a flipped or turned copy of {held.name} in the {held.split} split"
                leaks[draft.name] = cause
    for name, cause in leaks.items():
        topic = "Copies of validation or test images, left out of training"
        report.skip(name, f"{cause}, and is left out of training", topic)
    return [scan for scan in scans if scan.draft.name not in leaks]


def _check_sides(
    drafts: list[Draft], task: Task[Any], options: ImportOptions, report: Report
) -> None:
    counts = Counter((d.split, name) for d in drafts for name in task.names_in(d.label))
    labels, present = sorted({name for _, name in counts}), {draft.split for draft in drafts}
    absent = {split: [label for label in labels if not counts[split, label]] for split in SPLITS}
    if absent["train"]:
        raise InputError(
            f"the training split has no scan of the {task.noun} {some(absent['train'])}."
        )
    if "val" not in present:
        raise InputError(
            "there are too few patients to set any aside for validation: each class needs at "
            f"least two. The classes found are {some(labels)}, and the patients "
            f"{some(sorted({draft.group for draft in drafts if draft.group})) or 'are not known'}."
        )
    if "test" not in present:
        report.warn("There is no test split, so no final score can be given.")
    for split, wanted in zip(
        SPLITS[1:], (options.val_per_class, options.test_per_class), strict=True
    ):
        if absent[split] and split in present:
            report.warn(f"The {split} split lacks the {task.noun} {some(absent[split])}.")
        off = [label for label in labels if counts[split, label] != wanted]
        if wanted and off and task.is_exclusive:
            report.note(
                f"Keeping patients whole, the {split} split could not get exactly {wanted} scans "
                f"of the class {some(off)}."
            )


def _report_near_copies(drafts: list[Draft], near: list[NearCopy], report: Report) -> None:
    kept = {draft.name for draft in drafts}
    for one, other, _ in sorted(near, key=lambda copy: copy.one.label == copy.other.label):
        if not {one.name, other.name} <= kept:
            continue
        name, twin = f"{other.name} ({other.split})", f"{one.name} ({one.split})"
        if one.label != other.label:
            labels = f"but is labelled {other.label} and not {one.label}"
            topic = "Near duplicates with different labels"
            report.warn(f"{name}: near duplicate of {twin}, {labels}", topic)
        elif one.split != other.split:
            report.warn(
                f"{name}: near duplicate of {twin}, in another split",
                "Pairs of near duplicates that lie in different splits. If they show the same "
                "patient, scores will be too high",
            )
        # One patient's pictures are expected to be alike.
        elif one.group is None or one.group != other.group:
            report.remark(name, f"near duplicate of {twin}", "Near duplicates within one split")


def _report_shared_headers(drafts: list[Draft], report: Report) -> None:
    """A sheet's ids may be of studies or lesions, while the DICOM headers know the patient."""
    firsts: dict[str, Draft] = {}
    pairs = []
    for draft in drafts:
        first = firsts.setdefault(draft.item.patient, draft) if draft.item.patient else draft
        if first.split != draft.split:
            pairs.append(f"{first.name} with {draft.name}")
    if pairs and len(firsts) > 1:  # some anonymisers give everyone the same id
        report.warn(
            f"Scans in different splits have the same DICOM patient id: {some(pairs, 3)}. "
            "If they are one patient, scores will be too high."
        )
