"""What one scoring shows: metrics, subgroups, comparisons, errors and cautions."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from nas_engine.core.values import Value
from nas_engine.core.wording import counted, plural
from nas_engine.data.shortcuts import circumstances, shortcuts
from nas_engine.evidence.comparing import Compared, compare, scored_alike
from nas_engine.evidence.import_account import LeftOut
from nas_engine.evidence.judging import Headline, Judged, in_words
from nas_engine.evidence.overview import ScoredSet, scored_set
from nas_engine.evidence.rivals import Rival, rivals
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.scoring import Kind, Record
from nas_engine.evidence.study import Study
from nas_engine.evidence.subgroups import Subgroup, subgroups
from nas_engine.evidence.thresholds import late_change
from nas_engine.evidence.units import PATIENT, SCAN
from nas_engine.evidence.withdrawals import Withdrawal
from nas_engine.tasks.cautions import cautions
from nas_engine.tasks.levels import Level
from nas_engine.tasks.measurers import measurer_for
from nas_engine.tasks.metrics import LOWER_IS_BETTER, in_sentence
from nas_engine.tasks.target import TaskName

OWN_THRESHOLDS = "Each fold's model answered by a rule that was set on its own validation scans."


class Mistake(Value):
    number: int  # of its picture
    file: str
    slice: int | None
    label: str
    answer: str
    probability: float | None  # of the answer, where that is one class


class FoldResults(Headline):
    title: str
    patients: int


class Results(Value):
    name: str
    split: Kind
    task: TaskName
    title: str
    finding: str  # what these results come to, in a sentence or three
    scored_at: datetime
    withdrawn: Withdrawal | None
    # On any scan of this dataset, this model included. None for validation.
    models_scored: int | None
    # Of those, the ones that were not scored on this very test split.
    models_on_other_splits: int
    # What `patients` and `patient_level` count: patient, lesion, study, or scan without ids.
    unit: str
    patients: int
    scans: int
    images: int
    has_patient_ids: bool
    decision: str
    cautions: list[str]
    patient_level: Level
    image_level: Level
    subgroups: list[Subgroup]
    held_back: list[str]  # the sheet's columns that could identify someone
    comparisons: list[Compared]
    simple_baselines: list[Rival]
    folds: list[FoldResults]
    unfamiliar: int | None
    mistakes: list[Mistake]
    files: list[tuple[str, int]]
    findings: list[str]
    flow: list[tuple[str, int]]
    left_out: list[LeftOut]
    class_map: dict[str, str]
    overlap: list[str] | None


def results(study: Study, name: str) -> Results:
    scoring, roster, card = study.scoring(name), study.roster(name), study.card
    record, images, summary = scoring.record, scoring.images, scored_set(study, name)
    by_patient, by_image = _levels(study, name)
    simple, (followed, groups) = rivals(study, name), _subgroups(study, name, roster)
    scored = 0 if name == "val" else study.models_scored(name)
    elsewhere = scored - max(study.ledger.count(record.ledger_key), 1) if name == "test" else 0
    return Results(
        name=name,
        task=card.target.task,
        title=summary.title,
        finding=_finding(study, summary, simple),
        withdrawn=summary.withdrawn,
        models_scored=scored or None,
        models_on_other_splits=elsewhere,
        unit=roster.unit,
        patients=images.patient_count,
        scans=len(roster.scans),
        images=len(images),
        has_patient_ids=roster.unit != SCAN,
        decision=OWN_THRESHOLDS if record.folds and record.decision else card.rule,
        cautions=[
            *_standing(summary),
            *cautions(by_patient, roster.unit),
            *record.cautions,
            *_unfamiliar(record),
            *followed,
            *_selection(study, name, scored, elsewhere),
            *_circumstances(study, roster.unit),
        ],
        patient_level=by_patient,
        image_level=by_image,
        subgroups=groups,
        held_back=roster.held_back,
        comparisons=list(compare(study, name)),
        mistakes=_mistakes(study, name),
        simple_baselines=simple,
        folds=list(_folds(study, name)),
        files=[step for step in record.files if step[1]],
        flow=[*(step for step in record.flow if step[1]), ("Scored", len(roster.scans))],
        **record.model_dump(
            include={
                "split",
                "scored_at",
                "class_map",
                "overlap",
                "findings",
                "left_out",
                "unfamiliar",
            }
        ),
    )


def _levels(study: Study, name: str) -> tuple[Level, Level]:
    scoring, task, decision = study.scoring(name), study.card.task, study.decision(name)
    if (key := ("levels", decision)) not in scoring.derived:
        by_patient = by_image = measurer_for(task, scoring.images.patients(), decision).level()
        if by_patient.count < len(scoring.images):
            by_image = measurer_for(task, scoring.images, decision).level()
        scoring.derived[key] = by_patient, by_image
    return scoring.derived[key]


def _subgroups(study: Study, name: str, roster: Roster) -> tuple[list[str], list[Subgroup]]:
    """A caution for each shortcut, and the groups, with those of the shortcuts first."""
    scoring, task, decision = study.scoring(name), study.card.task, study.decision(name)
    cells = [scan.columns for scan in roster.scans]
    if (key := ("subgroups", decision, hash(repr(cells)))) in scoring.derived:
        return scoring.derived[key]
    followed: list[str] = []
    if scoring.record.split != "external":
        followed = [each.column for each in shortcuts(study.manifest.cases, task)]
        known = {case.file: circumstances(case) for case in study.manifest.cases}
        made = (known[scan.file] | scan.columns for scan in roster.scans)
        firsts = ({column: row[column] for column in followed if column in row} for row in made)
        cells = [first | row for first, row in zip(firsts, cells, strict=True)]
    told = [
        f"The label follows the {column}, which a network can learn in place of the disease. "
        "Scores within its groups are free of that, so compare them with the overall one."
        for column in followed
    ]
    scoring.derived[key] = told, list(subgroups(scoring.images.scans(), cells, task, decision))
    return scoring.derived[key]


def _folds(study: Study, name: str) -> Iterator[FoldResults]:
    """With repeats, each repeat's pooled score comes before its folds."""
    scoring = study.scoring(name)
    if not scoring.record.folds:
        return
    fold_of, repeat_of = scoring.arrays["fold"], scoring.arrays["repeat"]
    parts = {}
    for fold, (title, repeat) in enumerate(zip(scoring.record.folds, repeat_of, strict=True)):
        if repeat_of.any():
            parts[f"Repeat {repeat + 1}, pooled"] = repeat_of[fold_of] == repeat
            title = f"repeat {repeat + 1}, {title}"
        parts[title[0].upper() + title[1:]] = fold_of == fold
    for title, chosen in parts.items():
        if (key := ("fold", title)) not in scoring.derived:
            rows = scoring.rows.where(chosen)
            headline = Judged.of(study.card.task, rows, study.decision(name)).headline
            scoring.derived[key] = FoldResults(title=title, patients=rows.patient_count, **headline)
        yield scoring.derived[key]


def _finding(study: Study, summary: ScoredSet, simple: list[Rival]) -> str:
    metric, size = study.card.task.headline[0], counted(summary.patients, summary.unit)
    where = f"On the {summary.title[0].lower()}{summary.title[1:]} ({size}), the model's"
    if summary.split == "cv":
        where = f"In cross-validation on {size}, the search's"
    sentences = [f"{where} {in_sentence(metric)} was {in_words(getattr(summary, metric))}."]
    alone = [each for each in simple if each.sentence and not each.has_network]
    pick = min if metric in LOWER_IS_BETTER else max
    best = [pick(alone, key=lambda each: getattr(each, metric).value)] if alone else []
    told = [*best, *(each for each in simple if each.has_network)]
    return " ".join(sentences + [each.sentence for each in told if each.sentence])


def _unfamiliar(record: Record) -> Iterator[str]:
    if record.unfamiliar:
        yield (
            f"{counted(record.unfamiliar, 'scan')} "
            f"({record.unfamiliar / len(record.roster.scans):.1%}) looked unlike the training "
            "scans. They are scored here, but in use the model would refuse them."
        )


def _standing(summary: ScoredSet) -> Iterator[str]:
    if summary.withdrawn:
        yield f"{summary.withdrawn.sentence} Do not quote these figures as results."
    if summary.drop:
        yield summary.drop
    if summary.split == "external" and summary.auc and summary.auc.high < 0.5:
        yield "The AUC is clearly below chance, as it is when classes are mapped the wrong way."


def _selection(study: Study, name: str, scored: int, elsewhere: int) -> Iterator[str]:
    """The ways in which this model, split or threshold may have been picked for its score."""
    if name == "val":
        yield (
            "These are validation results. This split chose the network, its calibration and its "
            "threshold, so they flatter the model. Report the test split."
        )
        return
    if name == "cv":
        yield _what_folds_describe(study)
    if elsewhere:
        yield (
            f"{scored:,} models have been scored on this data, {elsewhere:,} of them on another "
            "split of its scans. If this split or model was picked for its score, that score is "
            "too high. Say in the paper how many were tried."
        )
    elif scored > 1 + len(scored_alike(study, name)):
        yield (
            f"{scored:,} models have been scored on this data. If this one was picked for its "
            "score here, that score is too high. Say in the paper how many were tried."
        )
    if name != "cv" and (disclosure := late_change(study)):
        yield disclosure


def _what_folds_describe(study: Study) -> str:
    text = (
        "These figures describe the search, by the models that it found in the folds. The model "
        "that you get was found by the same search, on the dataset's own training and validation "
        "splits, and has no held-out score of its own here."
    )
    if (repeats := study.settings.fold_repeats) > 1:
        text += (
            f" Each scan has the mean of its {repeats} held-out predictions, which scores a little "
            "better than one model does."
        )
    return text


def _circumstances(study: Study, unit: str) -> Iterator[str]:
    if unit == SCAN:
        yield (
            "There are no patient ids, so each scan counts as a patient. If patients have several "
            "scans, the intervals are too narrow, and the scores may be too high."
        )
    elif unit != PATIENT:
        yield (
            f"The ids are those of {plural(unit)}. If one person has several, the intervals are "
            "too narrow, and the scores may be too high."
        )
    if study.card.calibration is None:
        yield "This model's probabilities were not calibrated."
    elif study.card.goes_by_slices:
        yield (
            "This model was calibrated on single slices, so its probabilities for a volume are too "
            "timid. Train it again to have them calibrated on volumes."
        )


def _mistakes(study: Study, name: str) -> list[Mistake]:
    """The wrong answers that were furthest from the truth."""
    scoring, task = study.scoring(name), study.card.task
    scans, rows = scoring.images.scans(), scoring.arrays["worst_rows"]
    answers, cases = task.answers(scans, study.decision(name)), scoring.images.cases[rows]
    is_wrong = np.nan_to_num(answers - scans.labels).reshape(len(scans), -1).any(1)
    return [
        Mistake(
            number=number,
            file=scoring.record.roster.scans[case].file,
            slice=scoring.arrays["slice_numbers"][rows[number]] or None,
            label=task.decode(scans.labels[case]),
            answer=task.decode(answers[case]),
            probability=scans.probabilities[case, answers[case]] if task.is_exclusive else None,
        )
        for number in np.argsort(-task.surprise(scans.probabilities, scans.labels)[cases])
        if is_wrong[case := cases[number]]
    ]
