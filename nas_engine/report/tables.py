"""A scoring's results as CSV tables. Every row names its split."""

from collections.abc import Iterator
from typing import Any

from nas_engine.evaluation.decision import decide
from nas_engine.evaluation.intervals import Estimate
from nas_engine.study.comparing import load_scoring
from nas_engine.study.results import Results
from nas_engine.study.study import Study
from nas_engine.tables import as_csv

INTERVAL = ["value", "95% low", "95% high"]


def tables(study: Study, found: Results) -> dict[str, str]:
    levels = {"patient": found.patient_level, "image": found.image_level}
    classes, title = study.card.classes, found.title
    metrics = (
        [title, name, of.name if of is not level else "", of.count, metric, *_cells(estimate)]  # type: ignore[attr-defined]
        for name, level in levels.items()
        for of in (level, *level.classes)
        for metric, estimate in of.metrics.items()  # type: ignore[attr-defined]
    )
    confusion = (
        [title, name, label, *row]
        for name, level in levels.items()
        for label, row in zip(classes, level.confusion, strict=True)
    )
    subgroups = (
        [title, each.column, each.value, each.patients, metric, *_cells(estimate)]
        for each in found.subgroups
        for metric, estimate in each.metrics.items()
    )
    sizes = ["title", "parameters", "multiply_adds", "file_bytes", "latency_ms", "verdict"]
    comparisons = (
        [
            title,
            *(getattr(row, name) for name in sizes),
            *_cells(row.auc, ""),
            *_cells(row.difference, ""),
        ]
        for row in found.comparisons
    )
    paired = [f"{what} {part}" for what in ("AUC", "difference") for part in INTERVAL]
    return {
        "metrics": as_csv(["split", "level", "class", "count", "metric", *INTERVAL], metrics),
        "confusion": as_csv(["split", "level", "true class", *classes], confusion),
        "subgroups": as_csv(
            ["split", "column", "group", "patients", "metric", *INTERVAL], subgroups
        ),
        "comparisons": as_csv(["split", *sizes, *paired], comparisons),
        "predictions": predictions_csv(study, found.name),
    }


def predictions_csv(study: Study, name: str) -> str:
    """A row for each scan, with the answer that the served model gives it."""
    scoring, classes = load_scoring(study.folder(name)), study.card.classes
    scans, cases = scoring.images.scans(), scoring.record.scans
    answers = decide(scans.probabilities, study.card.decision)
    columns = list(dict.fromkeys(column for case in cases for column in case.columns))

    def rows() -> Iterator[list[Any]]:
        for row, case in enumerate(cases):
            known = [scoring.title, case.file, case.patient, classes[scans.labels[row]]]
            cells = (case.columns.get(column) for column in columns)
            yield [*known, classes[answers[row]], *scans.probabilities[row].tolist(), *cells]

    chances = [f"probability of {name}" for name in classes]
    sheet = [f"sheet: {column}" for column in columns]
    return as_csv(["split", "file", "patient", "true class", "answer", *chances, *sheet], rows())


def _cells(estimate: Estimate | None, absent: str = "undefined") -> list[Any]:
    return [estimate.value, estimate.low, estimate.high] if estimate else [absent] * 3
