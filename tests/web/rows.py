"""Runs, models and predictions made directly, for tests that need no training."""

from benchmarks.large_run import large_run
from nas_engine.core.files import write_text
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.serving.card import CARD, Member, ModelCard
from webapp.datasets.models import Dataset
from webapp.predictions.models import Prediction
from webapp.results.models import TrainedModel
from webapp.searches.models import Run


def paused_run(trials=7):
    return large_run(Dataset.objects.get().usable, "paper-skin", repeats=1, trials=trials)


def finished_run(auc=0.8, parameters=1000, members=(0,), **fields):
    run = paused_run()
    summary = {"trial": members[0], "members": members, "parameters": parameters}
    summary |= {"multiply_adds": 1, "val_auc": auc, "val_accuracy": 0.5, "val_loss": 0.5}
    model = TrainedModel.objects.create(run=run, status="done", classes=["a", "b"], summary=summary)
    trial = run.trials.first().as_value()
    sizes = {"parameters": parameters, "multiply_adds": 1}
    card = ModelCard(
        classes=model.classes,
        preprocessing=Recipe(height=16, width=16, channels=3, mean=(0,) * 3, std=(1,) * 3),
        members=[Member(trial=0, architecture=trial.spec.architecture, **sizes)],
        data_fingerprint="",
        val=trial.result.val,
    )
    write_text(model.folder / CARD, card.model_dump_json())
    Run.objects.filter(pk=run.pk).update(status="done", **fields)
    return Run.objects.get(pk=run.pk)


def predictions(model, user, files, label="a"):
    answer = {"label": label, "probabilities": {"a": 0.75, "b": 0.25}, "used": {}}
    rows = (Prediction(model=model, user=user, file=file, **answer) for file in files)
    return Prediction.objects.bulk_create(rows, 1000)
