"""Several runs as the columns of one table."""

from collections.abc import Sequence
from typing import Any

from nas_engine.core.errors import InputError
from nas_engine.core.validation import as_text
from webapp.charts import curves, style
from webapp.searches.models import Run
from webapp.searches.overview import exported_model, nodes_by_run

MOST_RUNS = len(style.SERIES)
RESULTS = {
    "val_auc": "Validation AUC",
    "val_accuracy": "Validation accuracy",
    "val_balanced_accuracy": "Validation balanced accuracy",
    "val_kappa": "Validation kappa",
    "val_mae": "Validation mean absolute error",
    "val_loss": "Validation loss",
    "parameters": "Parameters",
    "multiply_adds": "Multiply-adds",
}


def chosen_runs(user: Any, ids: Sequence[int]) -> list[Run]:
    runs = Run.objects.visible_to(user).select_related("version__dataset", "model")
    if not 2 <= len(set(ids)) <= MOST_RUNS:
        raise InputError(f"Choose 2 to {MOST_RUNS} searches to compare.")
    if missing := set(ids) - (found := runs.in_bulk(ids)).keys():
        raise InputError(f"There is no search {min(missing)} in your projects.")
    return [found[pk] for pk in dict.fromkeys(ids)]


def rows(runs: list[Run]) -> list[dict[str, Any]]:
    """Their results, and only the settings in which they differ."""
    models = [exported_model(run) or {} for run in runs]
    found: dict[str, list[Any]] = {
        "Name": [run.name for run in runs],
        "Baseline of": [run.compared_with_id and f"#{run.compared_with_id}" for run in runs],
        "Dataset": [str(run.version) for run in runs],
        "Status": [run.status + ", stopped early" * run.stopped for run in runs],
        "Comment": [run.comment for run in runs],
        "Working seconds": [round(run.seconds) for run in runs],
        **{title: [model.get(key) for model in models] for key, title in RESULTS.items()},
        "Networks in that sum": [len(model.get("members", ())) or None for model in models],
    }
    for rare in ("Baseline of", RESULTS["val_kappa"], RESULTS["val_mae"]):
        if not any(found[rare]):
            del found[rare]
    for name, _ in runs[0].settings:
        if len(set(values := [as_text(getattr(run.settings, name)) for run in runs])) > 1:
            found[name] = values
    return [
        {"row": row, **{f"run {r.pk}": v for r, v in zip(runs, values, strict=True)}}
        for row, values in found.items()
    ]


def figures(runs: list[Run]) -> dict[str, style.Figure]:
    nodes = nodes_by_run(runs)
    named = [(run.numbered_name, nodes[run.pk]) for run in runs]
    return {measure: curves.best_by_time(named, measure) for measure in ("auc", "loss")}
