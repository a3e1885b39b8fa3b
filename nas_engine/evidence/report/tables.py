"""A scoring's results as CSV tables. Every row names its split."""

from typing import Any

from nas_engine.core.tables import as_csv
from nas_engine.core.wording import plural
from nas_engine.evidence.comparing import Effort, scored_alike
from nas_engine.evidence.overview import title_of
from nas_engine.evidence.results import Results
from nas_engine.evidence.study import Study
from nas_engine.evidence.units import PATIENT, SCAN
from nas_engine.tasks.intervals import Estimate
from nas_engine.tasks.metrics import METRICS

INTERVAL = ["value", "95% low", "95% high"]
# A heading, and a cell for each scan.
Column = tuple[str, list[Any]]


def tables(study: Study, found: Results) -> dict[str, str]:
    levels = {found.unit: found.patient_level, "image": found.image_level}
    classes, title, first = study.card.classes, found.title, study.card.task.headline[0]
    metrics = (
        [title, name, of.name if of is not level else "", of.count, metric, *_cells(estimate)]  # type: ignore[attr-defined]
        for name, level in levels.items()
        for of in (level, *level.classes)
        for metric, estimate in of.metrics.items()  # type: ignore[attr-defined]
    )
    calibration = (
        [title, name, label, level.count, metric, *_cells(estimate)]
        for name, level in levels.items()
        for label, summary in level.calibration.items()
        for metric, estimate in summary.items()
    )
    confusion = (
        [title, name, label, *row]
        for name, level in levels.items()
        for label, row in zip(classes, level.confusion, strict=False)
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
            *_cells(getattr(row, first), ""),
            *_cells(row.difference, ""),
            *(getattr(row.training, name, None) for name in Effort.model_fields),
        ]
        for row in found.comparisons
    )
    paired = [f"{what} {part}" for what in (METRICS[first], "difference") for part in INTERVAL]
    training = [f"training: {name}" for name in Effort.model_fields]
    made = {
        "metrics": as_csv(["split", "level", "class", "count", "metric", *INTERVAL], metrics),
        "calibration": as_csv(
            ["split", "level", "class", "count", "metric", *INTERVAL], calibration
        ),
        "confusion": as_csv(["split", "level", "true class", *classes], confusion),
        "subgroups": as_csv(
            ["split", "column", "group", plural(found.unit), "metric", *INTERVAL], subgroups
        ),
        "comparisons": as_csv(["split", *sizes, *paired, *training], comparisons),
        "predictions": predictions_csv(study, found.name),
    }
    if simple := [
        [title, row.name, row.verdict, *_cells(getattr(row, first)), *_cells(row.difference, "")]
        for row in found.simple_baselines
    ]:
        made["simple-rivals"] = as_csv(["split", "rival", "verdict", *paired], simple)
    if folds := [[row.title, row.patients, *_cells(getattr(row, first))] for row in found.folds]:
        made["folds"] = as_csv(["fold", plural(found.unit), *paired[: len(INTERVAL)]], folds)
    if not found.patient_level.confusion:
        del made["confusion"]
    if not found.patient_level.calibration:
        del made["calibration"]
    if left_out := [[title, each.file, each.reason] for each in found.left_out]:
        made["left-out"] = as_csv(["split", "file", "reason"], left_out)
    return made


def predictions_csv(study: Study, name: str) -> str:
    """A row for each scan, with the answers of the served model and of each baseline."""
    roster, labels = study.roster(name), study.scoring(name).images.scans().labels
    task = study.card.task
    columns: list[Column] = [
        ("split", [title_of(study, name)] * len(labels)),
        ("file", roster.files),
        (PATIENT if roster.unit == SCAN else roster.unit, [scan.patient for scan in roster.scans]),
        ("true class" if task.is_exclusive else "truth", list(map(task.decode, labels))),
        *_answers(study, name),
    ]
    for heading in dict.fromkeys(heading for scan in roster.scans for heading in scan.columns):
        columns.append((f"sheet: {heading}", [scan.columns.get(heading) for scan in roster.scans]))
    for other in scored_alike(study, name):
        columns += [(f"{other.title}: {what}", cells) for what, cells in _answers(other, name)]
    header, cells = zip(*columns, strict=True)
    return as_csv(header, zip(*cells, strict=True))


def _answers(study: Study, name: str) -> list[Column]:
    task, scans = study.card.task, study.scoring(name).images.scans()
    answers = list(map(task.decode, task.answers(scans, study.decision(name))))
    by_class = zip(study.card.probability_names, scans.probabilities.T.tolist(), strict=False)
    return [("answer", answers), *((f"probability of {name}", each) for name, each in by_class)]


def _cells(estimate: Estimate | None, absent: str = "undefined") -> list[Any]:
    return [estimate.value, estimate.low, estimate.high] if estimate else [absent] * 3
