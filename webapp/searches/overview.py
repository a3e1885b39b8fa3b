"""Gathering what the run page shows. `webapp.charts` draws it."""

from math import log10
from typing import Any

from django.db.models import Exists, OuterRef

from nas_engine.search.winners import shortfalls, spreads
from nas_engine.spaces.baselines import reference_sizes
from webapp.charts import curves, genealogy
from webapp.charts.nodes import Node
from webapp.jobs.models import ACTIVE, Status
from webapp.searches.models import Epoch, Run, Trial
from webapp.searches.progression import history

LISTED_TRIALS = 10


def overview(run: Run) -> dict[str, Any]:
    nodes, settings = trial_nodes(run), run.settings
    scored = [node for node in nodes if node.val and node.stage != "retrain"]
    ranking = sorted(scored, key=lambda node: (node.rank(settings.select_by), -node.number))
    model = exported_model(run)
    best = nodes[model["trial"]] if model else next(iter(ranking), None)
    current = run.trials.filter(status=Status.RUNNING).first()
    trained = run.trials.filter(Exists(Epoch.objects.filter(trial=OuterRef("pk"))))
    shown = (trained.filter(number=model["trial"]) if model else trained).last()
    summary = model or (best.summary() if best else None)
    return {
        "run": run,
        "live": run.active or run.comparisons.filter(status__in=ACTIVE).exists(),
        "refresh_seconds": 2 + len(nodes) // 500,
        "notes": run_notes(run),
        "activity": activity(run, current),
        "finished_trials": sum(node.status == Status.DONE for node in nodes),
        "failed_trials": sum(node.status == Status.FAILED for node in nodes),
        "best": summary,
        "ranking": ranking[:LISTED_TRIALS],
        "sizes": size_rows(run, summary),
        "spreads": run_spreads(run),
        "figures": {
            "genealogy": genealogy.figure(nodes, best, settings.uses_cells),
            "loss": curves.by_iteration(nodes, "loss", settings),
            "accuracy": curves.by_iteration(nodes, "accuracy", settings),
            "epochs": curves.losses_by_epoch(epoch_rows(shown), str(shown or "")),
        },
    }


def trial_nodes(run: Run) -> list[Node]:
    columns = ("stage", "repeat", "generation", "changes", "status", "outcome")
    return [Node(*row) for row in run.trials.values_list("number", "parent__number", *columns)]


def epoch_rows(trial: Trial | None) -> list[dict[str, Any]]:
    columns = ("number", "train_loss", "val_loss", "val_accuracy", "val_auc")
    return [dict(row) for row in trial.epochs.values(*columns)] if trial else []


def exported_model(run: Run) -> dict[str, Any] | None:
    """The summary of a finished run's model."""
    return run.model.summary if run.done else None


def run_spreads(run: Run) -> dict[str, Any]:
    repeated = run.settings.repeats > 1 or run.settings.retrains
    return spreads(run.settings, history(run)) if repeated else {}


def run_notes(run: Run) -> list[str]:
    return (shortfalls(run.settings, history(run)) if run.done else []) + run.preparation.notes


def activity(run: Run, current: Trial | None) -> str:
    if not run.active:
        return ""
    if run.preparation.status == Status.RUNNING:
        return f"Preparing the images: {run.preparation.progress:.0%}"
    if run.trials_over:
        return "Saving the model"
    if current is None:
        return "Waiting for a worker"
    stages = {
        "start": "Training the starting network",
        "search": f"Searching, generation {current.generation}",
        "final": "Final training",
        "retrain": "Retraining on another split",
        "fixed": "Training",
    }
    return "Stopping" if run.stopping else f"{stages[current.stage]} (trial {current.number})"


def size_rows(run: Run, best: dict[str, Any] | None) -> list[dict[str, Any]]:
    """This model, its baselines and controls, and the papers' networks counted for its input."""
    problem = run.problem
    rows: dict[str, dict[str, Any]] = {}
    if best:
        rows["This model" if run.done else "Best so far"] = {**best, "own": True}
    for title, size in reference_sizes(problem.input, problem.classes, run.settings).items():
        rows[title] = dict(size.record())
    for other in run.comparisons.select_related("model").order_by("pk"):
        trained = {"run": other, "spread": run_spreads(other).get("repeats")}
        rows[other.name] = rows.get(other.name, {}) | trained | (exported_model(other) or {})
    counted = [row for row in rows.values() if "parameters" in row]
    largest = max(row["parameters"] for row in counted)
    for row in counted:
        # From 100 parameters up, on a log scale.
        row["bar"] = max(log10(row["parameters"] / 100), 0) / log10(largest / 100)
        row["ratio"] = row["parameters"] / best["parameters"] if best else None
    return [{"title": title, **row} for title, row in rows.items()]
