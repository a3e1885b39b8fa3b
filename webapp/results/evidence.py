"""What people do for evidence: score a model, set its threshold, take its report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from django.db import transaction

from nas_engine.core.errors import InputError
from nas_engine.core.progress import Progress
from nas_engine.data.manifest import Manifest
from nas_engine.evidence import thresholds, withdrawals
from nas_engine.evidence.study import Study
from nas_engine.evidence.targets import External, Target, class_map_for, external_name
from webapp.accounts.audit import record
from webapp.accounts.models import Action, project_of
from webapp.datasets.models import Dataset, DatasetVersion
from webapp.datasets.services import ready_version
from webapp.jobs.models import ACTIVE, Status
from webapp.jobs.queueing import enqueue
from webapp.jobs.storage import require_room
from webapp.results.models import Evaluation, TrainedModel
from webapp.results.services import usable_models
from webapp.searches.progression import ServerRun

if TYPE_CHECKING:
    from nas_engine.evidence.results import Results


def study_of(model: TrainedModel) -> Study:
    return ServerRun(model.run).study()


def target_of(evaluation: Evaluation, progress: Progress) -> Target:
    if not (version := evaluation.version):
        return cast(Target, evaluation.name)
    return External(
        name=str(version),
        scoring=evaluation.name,
        source=version.dataset.source,
        manifest=_read_whole(version, progress),
        class_map=evaluation.class_map,
        earlier_keys=version.dataset.ledger_keys(),
    )


@transaction.atomic
def evaluate(
    model: TrainedModel,
    user: Any,
    dataset: Dataset | None = None,
    class_map: Mapping[str, str] | None = None,
) -> Evaluation:
    """Queue the scoring of the test split or of `dataset`, also for baselines and controls."""
    version, classes, name = None, {}, "test"
    if dataset:
        if dataset == model.run.version.dataset:
            raise InputError("That is the model's own dataset. Score its test split instead.")
        version = ready_version(dataset)
        classes = class_map_for(version.manifest(), model.card(), class_map or {})
        name = external_name(version.manifest().fingerprint, classes, dataset.key.hex)
    elif class_map:
        raise InputError("A class map applies to another dataset. Name one.")
    elif not (model.run.version.summary or {})["splits"]["test"]:
        raise InputError(f"{model.run.version} has no test split.")
    require_room()
    fields = {"version": version, "class_map": classes, "user": user}
    for each in (model, *_compared_with(model)):
        evaluation, is_new = Evaluation.objects.get_or_create(fields, model=each, name=name)
        if is_new:
            _record_scoring(user, each, dataset)
        # A newer version with the same scans may share other columns.
        if evaluation.status == Status.FAILED or (
            evaluation.done and evaluation.version != version
        ):
            evaluation.version = version
            evaluation.status, evaluation.error, evaluation.losses = Status.QUEUED, "", 0
            evaluation.save()
        if evaluation.status == Status.QUEUED:
            enqueue(evaluation)
    if withdrawals.reinstate(study_of(model), name):
        _record_scoring(user, model, dataset, ", reinstated")
    return model.evaluations.get(name=name)


@transaction.atomic
def withdraw(evaluation: Evaluation, user: Any, reason: str) -> None:
    model, version = evaluation.model, evaluation.version
    TrainedModel.objects.select_for_update().get(pk=model.pk)
    withdrawals.withdraw(study_of(model), finished(evaluation).name, reason, str(user))
    _record_scoring(user, model, version.dataset if version else None, ", withdrawn")


def results_of(evaluation: Evaluation) -> "Results":
    # scikit-learn takes a second to import, which a server that only predicts need not spend.
    from nas_engine.evidence.results import results

    return results(study_of(finished(evaluation).model), evaluation.name)


@transaction.atomic
def set_threshold(
    model: TrainedModel, label: str | None, sensitivity: float | None, specificity: float | None
) -> None:
    TrainedModel.objects.select_for_update().get(pk=model.pk)
    finished(model.evaluations.get(name="val"))
    model.summary = thresholds.set_threshold(
        study_of(model), label, sensitivity, specificity
    ).summary()
    model.save(update_fields=["summary"])


def report(model: TrainedModel, user: Any, images: bool) -> str:
    from nas_engine.evidence.report import document

    finished(model.evaluations.get(name="val"))
    study = study_of(model)
    return document.report(study, visible_scorings(study, model, user), images)


def visible_scorings(study: Study, model: TrainedModel, user: Any) -> list[str]:
    visible = Evaluation.objects.visible_to(user).filter(model=model)
    names = set(visible.values_list("name", flat=True))
    return [name for name in study.scorings() if name in names]


def is_under_way(evaluation: Evaluation) -> bool:
    models = [evaluation.model, *_compared_with(evaluation.model)]
    return Evaluation.objects.filter(
        model__in=models, name=evaluation.name, status__in=ACTIVE
    ).exists()


def finished(evaluation: Evaluation) -> Evaluation:
    if not evaluation.done:
        raise InputError(evaluation.error or "The model is still being scored. Try again shortly.")
    return evaluation


def _record_scoring(
    user: Any, model: TrainedModel, dataset: Dataset | None, note: str = ""
) -> None:
    """By ids alone, since the model and the dataset may be in different projects."""
    subject = f"Model {model.pk} on {f'dataset {dataset.pk}' if dataset else 'its test split'}"
    for project in {project_of(row) for row in (model, dataset) if row}:
        record(user, Action.SCORING, subject + note, project)


def _read_whole(version: DatasetVersion, progress: Progress) -> Manifest:
    """Its import drew a split, which drops some scans. Kept, since each baseline needs it too."""
    file = version.manifest_path.with_suffix(".whole.json")
    if not file.exists():
        whole = version.read(progress, whole=True)
        # The import's total includes the files that could not be copied to the server.
        total = version.manifest().files["total"]
        whole.files |= {"total": total, "skipped": total - whole.files["used"]}
        whole.save(file)
    return Manifest.load(file)


def _compared_with(model: TrainedModel) -> list[TrainedModel]:
    return list(usable_models().filter(run__compared_with=model.run).order_by("run_id"))
