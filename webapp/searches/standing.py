"""What a run is doing, why it waits, and how long it has left."""

from typing import Any

from nas_engine.search.estimate import planned_epochs
from nas_engine.search.stages import STAGES
from webapp.charts.nodes import Node
from webapp.jobs.models import Status
from webapp.jobs.roster import why_waiting
from webapp.searches.models import Run, Trial


def standing(run: Run, nodes: list[Node]) -> dict[str, Any]:
    current = run.trials.filter(status=Status.RUNNING).defer("spec").first()
    epochs = current.epochs.count() if current else 0
    found = {"activity": _activity(run, current) if run.active else "", "epochs_in_hand": epochs}
    if not run.active:
        return found | {"progress": 1 if run.done else None, "seconds_left": None}
    settings = run.settings

    def weighed(stage: str, count: int) -> float:
        return count * (settings.search_fraction if STAGES[stage].is_candidate else 1)

    if settings.minutes and not (settings.model and settings.final_epochs):
        progress = run.seconds / (60 * settings.minutes)
    else:
        done = sum(weighed(node.stage, node.outcome["epochs"]) for node in nodes if node.outcome)
        done += weighed(current.stage, epochs) if current else 0
        progress = done / planned_epochs(settings)
    progress = min(progress, 1)
    left = run.seconds / progress - run.seconds if progress else None
    return found | {"progress": progress, "seconds_left": left}


def _activity(run: Run, current: Trial | None) -> str:
    if run.preparation.status == Status.RUNNING:
        weights = "pretrained weights and " * bool(run.settings.trunks)
        return f"Preparing the {weights}images: {run.preparation.progress:.0%}"
    if run.trials_over:
        return "Saving the model"
    if current is None:
        return _why_waiting(run)
    stage = STAGES[current.stage]
    generation = f", generation {current.generation}" * (stage.is_candidate and not stage.is_root)
    generation += "" if current.fold is None else f", in fold {current.fold + 1}"
    return "Stopping" if run.stopping else f"{stage.activity}{generation} (trial {current.number})"


def _why_waiting(run: Run) -> str:
    """It names no other run, which may be someone else's."""
    job = run.trials.filter(status=Status.QUEUED).defer("spec").first() or run.preparation
    return why_waiting(job)
