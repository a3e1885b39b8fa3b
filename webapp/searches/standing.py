"""What a run is doing, why it waits, and how long it has left."""

import time
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.utils import timezone

from nas_engine.search.estimate import planned_epochs
from webapp.charts.nodes import Node
from webapp.jobs.models import Status
from webapp.searches.models import Run, Trial

# A free worker takes a job well within this.
PATIENCE = timedelta(seconds=20)


def standing(run: Run, nodes: list[Node]) -> dict[str, Any]:
    current = run.trials.filter(status=Status.RUNNING).defer("spec").first()
    epochs = current.epochs.count() if current else 0
    found = {"activity": _activity(run, current) if run.active else "", "epochs_in_hand": epochs}
    if not run.active:
        return found | {"progress": 1 if run.done else None, "seconds_left": None}
    settings = run.settings

    def weighed(stage: str, count: int) -> float:
        return count * (settings.search_fraction if stage in ("start", "search") else 1)

    if settings.minutes and not (settings.model and settings.final_epochs):
        progress = run.seconds / (60 * settings.minutes)
    else:
        done = sum(weighed(node.stage, node.outcome["epochs"]) for node in nodes if node.outcome)
        progress = (done + weighed(current.stage if current else "", epochs)) / planned_epochs(
            settings
        )
    progress = min(progress, 1)
    left = run.seconds / progress - run.seconds if progress else None
    return found | {"progress": progress, "seconds_left": left}


def _activity(run: Run, current: Trial | None) -> str:
    if run.preparation.status == Status.RUNNING:
        return f"Preparing the images: {run.preparation.progress:.0%}"
    if run.trials_over:
        return "Saving the model"
    if current is None:
        return _why_waiting(run)
    stages = {
        "start": "Training the starting network",
        "search": f"Searching, generation {current.generation}",
        "final": "Final training",
        "retrain": "Retraining on another split",
        "fixed": "Training",
    }
    return "Stopping" if run.stopping else f"{stages[current.stage]} (trial {current.number})"


def _why_waiting(run: Run) -> str:
    """It names no other run, which may be someone else's."""
    job = run.trials.filter(status=Status.QUEUED).first() or run.preparation
    if isinstance(job, Trial) and Trial.objects.filter(status=Status.RUNNING).exists():
        ahead = Trial.objects.filter(status=Status.QUEUED, pk__lt=job.pk).count()
        more = f", and {ahead} more queued before this one" if ahead else ""
        return f"Waiting: the workers have another search's trial in hand{more}"
    rivals = [model for model in apps.get_models() if getattr(model, "queue", "") == job.queue]
    if any(model._default_manager.filter(status=Status.RUNNING).exists() for model in rivals):
        return "Waiting: the workers are busy with other scans"
    if timezone.now() - job.created > PATIENCE and time.time() - run.clock > PATIENCE.seconds:
        return "Waiting: no worker seems to be running. Tell whoever runs this server"
    return "Waiting for a worker"
