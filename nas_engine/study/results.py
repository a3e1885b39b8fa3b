"""What one scoring shows: metrics, subgroups, comparisons, errors and cautions."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

import numpy as np

from nas_engine.evaluation.cautions import cautions
from nas_engine.evaluation.decision import Decision, decide
from nas_engine.evaluation.levels import Level, Measurer
from nas_engine.evaluation.scoring import Kind, Scoring
from nas_engine.evaluation.subgroups import Subgroup, subgroups
from nas_engine.spaces.values import Value
from nas_engine.study.comparing import Compared, compare, load_scoring
from nas_engine.study.study import Study


class Mistake(Value):
    number: int  # of its picture
    file: str
    slice: int | None
    label: str
    answer: str
    probability: float  # of the answer


class Results(Value):
    name: str
    split: Kind
    title: str
    scored_at: datetime
    # On this test split or external dataset, this one included. None for validation.
    models_scored: int | None
    patients: int
    scans: int
    images: int
    has_patient_ids: bool
    decision: str
    cautions: list[str]
    patient_level: Level
    image_level: Level
    subgroups: list[Subgroup]
    comparisons: list[Compared]
    mistakes: list[Mistake]
    flow: list[tuple[str, int]]
    class_map: dict[str, str]
    overlap: list[str] | None


def results(study: Study, name: str) -> Results:
    scoring, card = load_scoring(study.folder(name)), study.card
    record, images = scoring.record, scoring.images
    by_patient, by_image, groups = _measured(scoring, tuple(card.classes), card.decision)
    has_ids = any(scan.patient for scan in record.scans)
    # A run folder may have moved to a machine whose ledger has never heard of it.
    scored = None if record.split == "val" else max(study.ledger.count(record.ledger_key), 1)
    return Results(
        name=name,
        title=scoring.title,
        models_scored=scored,
        patients=images.patient_count,
        scans=len(record.scans),
        images=len(images),
        has_patient_ids=has_ids,
        decision=card.rule,
        cautions=[
            *cautions(by_patient, "patient" if has_ids else "scan"),
            *record.cautions,
            *_circumstances(study, scored, has_ids),
        ],
        patient_level=by_patient,
        image_level=by_image,
        subgroups=groups,
        comparisons=list(compare(study, name)),
        mistakes=_mistakes(scoring, card.classes, card.decision),
        flow=[*(step for step in record.flow if step[1]), ("Scored", len(record.scans))],
        **record.model_dump(include={"split", "scored_at", "class_map", "overlap"}),
    )


@lru_cache(maxsize=16)
def _measured(
    scoring: Scoring, names: tuple[str, ...], decision: Decision | None
) -> tuple[Level, Level, list[Subgroup]]:
    images, classes = scoring.images, list(names)
    by_patient = by_image = Measurer(images.patients(), classes, decision).level()
    if by_patient.count < len(images):
        by_image = Measurer(images, classes, decision).level()
    columns = [scan.columns for scan in scoring.record.scans]
    return by_patient, by_image, list(subgroups(images.scans(), columns, classes, decision))


def _circumstances(study: Study, scored: int | None, has_ids: bool) -> Iterator[str]:
    if scored is None:
        yield (
            "These are validation results. This split chose the network, its calibration and its "
            "threshold, so they flatter the model. Report the test split."
        )
    elif scored > 1 + len(study.others):
        yield (
            f"{scored:,} models have been scored on this data. If this one was picked for its "
            "score here, that score is too high. Say in the paper how many were tried."
        )
    if scored and study.card.decision and study.card.decision.chosen_after_test:
        yield "The threshold was changed after test or external results had been seen."
    if not has_ids:
        yield (
            "There are no patient ids, so each scan counts as a patient. If patients have several "
            "scans, the intervals are too narrow, and the scores may be too high."
        )
    if study.card.calibration is None:
        yield "This model's probabilities were not calibrated."


def _mistakes(scoring: Scoring, classes: list[str], decision: Decision | None) -> list[Mistake]:
    """The wrong answers that gave the truth the least probability."""
    scans, rows = scoring.images.scans(), scoring.arrays["worst_rows"]
    answers, cases = decide(scans.probabilities, decision), scoring.images.cases[rows]
    return [
        Mistake(
            number=number,
            file=scoring.record.scans[case].file,
            slice=scoring.arrays["slice_numbers"][rows[number]] or None,
            label=classes[scans.labels[case]],
            answer=classes[answers[case]],
            probability=scans.probabilities[case, answers[case]],
        )
        for number in np.argsort(scans.probabilities[cases, scans.labels[cases]])
        if answers[case := cases[number]] != scans.labels[case]
    ]
