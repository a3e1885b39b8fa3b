"""A finished run of many trials in the database, with made-up scores and no training."""

from random import Random

from django.db import transaction

from nas_engine.search.planning import protocol
from nas_engine.search.problem import Problem, Space
from nas_engine.search.replay import Replay
from nas_engine.search.trials import Outcome, Trial, TrialSpec
from nas_engine.settings.presets import resolve
from nas_engine.tasks.metrics import Scores
from webapp.datasets.models import DatasetVersion
from webapp.jobs.models import Status
from webapp.searches import models

EPOCHS = 25


def made_up_outcome(spec: TrialSpec, inherited: float) -> Outcome:
    score = min(inherited + Random(spec.seed).gauss(0.002, 0.015), 0.99)
    size = spec.architecture.size()
    return Outcome(
        val=Scores(loss=1.2 - score, accuracy=score, balanced_accuracy=score, auc=score),
        parameters=size.parameters,
        multiply_adds=size.multiply_adds,
        **dict.fromkeys(["epochs", "kept_epoch", "train_images", "epoch_images"], EPOCHS),
        **dict.fromkeys(["initial_loss", "train_seconds", "seconds"], 1),
    )


@transaction.atomic
def large_run(version: DatasetVersion, preset: str, **overrides: object) -> models.Run:
    """It is left paused, so that no worker takes it up."""
    settings, trials = resolve(preset, overrides), list[Trial]()

    def finish(spec: TrialSpec) -> Trial:
        inherited = 0.6 if spec.parent is None else trials[spec.parent].result.val.accuracy or 0
        trials.append(Trial(spec, "done", made_up_outcome(spec, inherited)))
        return trials[-1]

    protocol(Replay(Space(settings, Problem.of(version.summary or {}, settings)), [], 0, finish))
    values = settings.model_dump(mode="json")
    run = version.runs.create(
        name_pattern=f"Made up: {preset}", preset=preset, values=values, status=Status.PAUSED
    )
    models.Preparation.objects.create(run=run, status=Status.DONE)
    rows = [models.Trial.planned(run, trial.spec) for trial in trials]
    for row, trial in zip(rows, trials, strict=True):
        row.status, row.outcome = Status.DONE, trial.result.model_dump(mode="json")
        row.parent = None if trial.spec.parent is None else rows[trial.spec.parent]
        row.save()
    models.Epoch.objects.bulk_create(
        models.Epoch(
            trial=row, number=n, train_loss=1 / n, val_loss=1.2 / n, val_accuracy=1 - 0.5 / n
        )
        for row in rows
        for n in range(1, EPOCHS + 1)
    )
    return run
