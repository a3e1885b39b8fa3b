from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from django.conf import settings

from nas_engine.evidence.scoring import CROSS_VALIDATION
from nas_engine.serving.card import CARD, GRAPH, README, WEIGHTS
from webapp.accounts.models import OwnedQuerySet
from webapp.jobs.models import Status
from webapp.jobs.queueing import enqueue
from webapp.results.models import Evaluation, TrainedModel
from webapp.searches import progression
from webapp.searches.models import Run


def conclude(run: Run, **_: Any) -> None:
    """Export the run's model, and once that is over, score it on the validation split."""
    model, created = TrainedModel.objects.get_or_create(run=run)
    if created:
        enqueue(model)
    elif model.done:
        # The export has scored the folds, if there are any.
        if (folds := Evaluation(model=model, name=CROSS_VALIDATION)).folder.exists():
            Evaluation.objects.get_or_create({"status": Status.DONE}, model=model, name=folds.name)
        enqueue(Evaluation.objects.get_or_create(model=model, name="val")[0])
    elif model.status == Status.FAILED:
        progression.fail(run, model.error)


def usable_models() -> OwnedQuerySet[TrainedModel]:
    return TrainedModel.objects.filter(run__status=Status.DONE).select_related(
        "run__version__dataset", "run__origin"
    )


def zipped(model: TrainedModel) -> IO[bytes]:
    file = TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115 (the response closes it)
    with ZipFile(file, "w") as archive:
        for name in (CARD, GRAPH, WEIGHTS):
            archive.write(model.folder / name, name)
        archive.writestr(README, model.card().readme())
    file.seek(0)
    return file
