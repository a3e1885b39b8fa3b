"""Results as plain text, for a terminal or a notebook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from nas_engine import NOTICE
from nas_engine.core.wording import counted
from nas_engine.evidence.thresholds import CHANGED_LATE
from nas_engine.spaces.baselines import size_table
from nas_engine.tasks.metrics import METRICS, in_sentence
from nas_engine.tasks.registry import quoted_scores

if TYPE_CHECKING:
    from nas_engine.evidence.overview import ScoredSet
    from nas_engine.evidence.results import Results
    from nas_engine.tasks.intervals import Estimate


def run_lines(result: dict[str, Any], model: Path, evaluate: str) -> Iterator[str]:
    """`evaluate` is how the reader asks for an evaluation."""
    splits = ["val", "test"] if "test" in result else ["val"]
    shown = quoted_scores(result.get("task", "classes"))
    scores = [(split, name) for split in splits for name in shown]
    rows = [["network", "parameters", *(" ".join(column) for column in scores), "seconds"]]
    trained = [{"title": "This model", **result}, *result["comparisons"]]
    done = {
        row["title"]: row["best"]
        | {f"test_{name}": value for name, value in row.get("test", {}).items()}
        | {"seconds": f"{row['seconds']:.0f}"}
        for row in trained
        if "best" in row
    }
    for row in size_table(done, result["reference_sizes"]):
        cells = (_figure(row.get("_".join(each))) if "seconds" in row else "" for each in scores)
        rows.append([row["title"], f"{row['parameters']:,}", *cells, row.get("seconds", "")])
    yield from _table(rows)
    for row in trained:
        if "error" in row:
            yield f"{row['title']} failed. {row['error']}"
        for name, spread in row.get("spread", {}).items():
            score = spread[f"val_{shown[1]}"] or spread["val_loss"]
            metric = in_sentence(shown[1]) if spread[f"val_{shown[1]}"] else "loss"
            yield (
                f"{row['title']}, {len(spread['trials'])} {name}: validation {metric} "
                f"{score['mean']:.3f} ± {score['sd']:.3f} (mean ± SD)"
                + ". This is no cross-validation: for that, set folds."
                * (name == "retrains")
            )
    if scored := result.get("test", {}).get("models_scored"):
        yield f"Models scored on this data so far: {scored}."
    if result.get("test", {}).get("threshold_changed_after"):
        yield CHANGED_LATE
    yield f"These scores count scans. `{evaluate}` gives them by patient, with intervals."
    if folds := result.get("cross_validation"):
        yield folds["finding"]
        for rival in folds["simple_baselines"]:
            if score := rival.get(shown[0]):
                yield "  {}: {value:.3f} ({low:.3f} to {high:.3f})".format(rival["name"], **score)
        yield f"Report: {model.with_name('report.html')}"
    yield from result["notes"]
    yield f"Model: {model} ({result['seconds']:.0f} s). {NOTICE}"


def evaluation_lines(found: "Results", report: str) -> Iterator[str]:
    """`report` is how the reader asks for the report."""
    size = f"{counted(found.patients, found.unit)}, {counted(found.images, 'image')}"
    yield f"{found.title}: {size}; 95% intervals"
    levels = found.patient_level, found.image_level
    rows = [["", f"by {found.unit}", "by image"]]
    for name in levels[0].metrics:
        rows.append([METRICS[name], *(_estimate(level.metrics[name]) for level in levels)])
    for pair in zip(levels[0].classes, levels[1].classes, strict=True):
        cells = (_estimate(each.metrics["sensitivity"]) for each in pair)
        rows.append([f"Sensitivity, {pair[0].name}", *cells])
    yield from _table(rows)
    yield found.decision
    yield from (row.sentence for row in found.simple_baselines if row.sentence)
    yield from (row.sentence for row in found.comparisons if row.sentence)
    if found.models_scored:
        yield f"Models scored on this data so far: {found.models_scored}."
    yield from (f"! {caution}" for caution in found.cautions)
    for steps in (found.files, found.flow) if found.split == "external" else ():
        yield " ".join(f"{step}: {count:,}." for step, count in steps)
    yield f"`{report}` has the rest."


def scoring_lines(sets: Sequence["ScoredSet"]) -> Iterator[str]:
    metric = next((m for m in ("kappa", "mae") if any(getattr(each, m) for each in sets)), "auc")
    rows = [["name", "scored on", "size", f"{METRICS[metric]} (95% interval)", ""]]
    for each in sets:
        note = each.withdrawn.sentence if each.withdrawn else ""
        size = counted(each.patients, each.unit)
        rows.append([each.name, each.title, size, _estimate(getattr(each, metric)), note])
    yield from _table(rows)
    yield from (f"! {each.drop}" for each in sets if each.drop)


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (n - cell_len(cell)) for cell, n in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip()


def _estimate(each: "Estimate | None") -> str:
    return f"{each.value:.3f} ({each.low:.3f} to {each.high:.3f})" if each else "undefined"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
