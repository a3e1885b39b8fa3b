"""`result.json`."""

from typing import Any

from nas_engine import NOTICE
from nas_engine.data.preparing.store import Store
from nas_engine.evidence.scoring import CROSS_VALIDATION
from nas_engine.evidence.study import Study
from nas_engine.evidence.thresholds import late_change
from nas_engine.runs.folder import RunFolder
from nas_engine.search.weights import weights_notes
from nas_engine.search.winners import failure_notes, fold_notes, has_every_fold, shortfalls, spreads
from nas_engine.serving.card import ModelCard
from nas_engine.spaces.baselines import reference_sizes
from nas_engine.tasks.metrics import squared_errors


def write_result(folder: RunFolder) -> None:
    record, history, store = folder.load(), folder.history(), Store(folder.workspace.store)
    errors = [trial.error for trial in history if trial.status == "failed"]
    notes = failure_notes(errors, len(history)) + shortfalls(record.settings, history)
    notes += weights_notes(record.settings)
    notes += fold_notes(record.settings, has_every_fold(record.settings, history))
    problem = record.problem
    result = {
        "notice": NOTICE,
        "seconds": record.seconds,
        "task": store.task.target.task,
        "classes": store.classes,
        "notes": store.notes + notes,
        "best": ModelCard.load(folder.model).summary(),
        "spread": spreads(record.settings, history),
        "reference_sizes": reference_sizes(problem.input, problem.classes, record.settings),
        "comparisons": [],
        "settings": record.settings.model_dump(mode="json"),
        "trials": [trial.record() for trial in history],
    }
    # A test score, once given, stays on the record.
    earlier = folder.read_result()
    folder.write_result(
        result | {k: earlier[k] for k in ("test", "cross_validation") if k in earlier}
    )


def update_result(folder: RunFolder, study: Study) -> None:
    """Bring it up to date with the test scores and the threshold."""
    result = folder.read_result() | _scores(study)
    others = {other.title: other for other in study.others}
    for row in result.get("comparisons", []):
        row |= _scores(others[row["title"]]) if row["title"] in others else {}
    folder.write_result(result)


def _scores(study: Study) -> dict[str, Any]:
    scores: dict[str, Any] = {"best": study.card.summary()}
    if study.folder("test").exists():
        scans, task = study.scoring("test").images.scans(), study.card.task
        scores["test"] = task.scores(scans, study.card.decision).model_dump() | {
            "models_scored": study.models_scored("test"),
            "threshold_changed_after": late_change(study) is not None,
        }
        if task.target.task == "classes":
            scores["test"]["brier"] = squared_errors(scans.labels, scans.probabilities).mean()
    if study.folder(CROSS_VALIDATION).exists():
        scores["cross_validation"] = _cross_validation(study)
    return scores


def _cross_validation(study: Study) -> dict[str, Any]:
    """Over patients."""
    from nas_engine.evidence.results import results  # scikit-learn takes a second to import

    found = results(study, CROSS_VALIDATION)
    told = {"patients", "unit", "finding", "simple_baselines", "folds"}
    level = found.patient_level.model_dump(mode="json")
    return level["metrics"] | found.model_dump(mode="json", include=told, exclude_none=True)
