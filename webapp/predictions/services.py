import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import transaction

from nas_engine.core.errors import InputError
from nas_engine.core.validation import validate
from nas_engine.core.wording import some
from nas_engine.serving import heat_map
from nas_engine.serving.loading import Input, load_one
from nas_engine.serving.many import answers_csv
from nas_engine.serving.predictor import load_predictor
from nas_engine.serving.region import Region
from webapp.accounts.audit import record
from webapp.accounts.models import Action
from webapp.datasets import intake, uploads
from webapp.datasets.models import Upload
from webapp.jobs.models import Status
from webapp.jobs.queueing import enqueue
from webapp.predictions.models import Batch, Prediction
from webapp.results.models import TrainedModel

LONGEST_NAME = 255


def predict(model: TrainedModel, user: Any, anyway: bool = False, **scan: Any) -> Prediction:
    answer = _load(model, **scan).predicted_by(load_predictor(model.folder), anyway)
    return model.predictions.create(user=user, file=_name(scan["file"]), **answer)


def explain(model: TrainedModel, anyway: bool = False, **scan: Any) -> dict[str, Any]:
    """Each slice as the network sees it, and a heat map of the most telling one."""
    predictor, loaded = load_predictor(model.folder), _load(model, **scan).loaded
    label, (planes, numbers) = predictor.predict(loaded, anyway)["label"], loaded.planes()
    at, heat = heat_map.explain(predictor, loaded.images, label)
    place, has_kinds = loaded.place_among_planes(at), predictor.recipe.has_several_kinds
    return {
        "label": label,
        "images": [heat_map.picture(image, planes, has_kinds=has_kinds) for image in planes],
        "slices": numbers,
        "heat_map_of": place,
        "slice": numbers and numbers[place],
        "heat_map": heat,
    }


def start_batch(
    model: TrainedModel,
    user: Any,
    file: Sequence[TemporaryUploadedFile] = (),
    upload: Upload | None = None,
    anyway: bool = False,
) -> Batch:
    if bool(file) == bool(upload):
        raise InputError("Give either files or an upload.")
    _check_names(file)
    upload = upload or intake.add_files(Upload.objects.create(user=user), file, [])
    with uploads.held(upload) as upload:
        batch = model.batches.create(user=user, name=intake.name_of(upload), anyway=anyway)
        upload.folder.rename(batch.folder)
        upload.delete()
        enqueue(batch)
        record(user, Action.UPLOAD, f"Batch {batch.pk}, for model {model.pk}", model)
    return batch


@transaction.atomic
def cancel_batch(batch: Batch, user: Any) -> None:
    """Its scans are deleted, and any answers so far, which would be an arbitrary part."""
    if not Batch.objects.deletable_by(user).filter(pk=batch.pk).exists():
        raise PermissionDenied("Only an owner of the project can cancel someone else's batch.")
    batch = Batch.objects.select_for_update().get(pk=batch.pk)
    if not batch.active:
        raise InputError(f"This batch is {batch.status}, so it cannot be cancelled.")
    Batch.objects.filter(pk=batch.pk).update(status=Status.CANCELLED, error="")
    batch.predictions.all().delete()
    # A worker that is reading the scans deletes them itself, at its next heartbeat.
    if batch.status == Status.QUEUED:
        transaction.on_commit(partial(shutil.rmtree, batch.folder, ignore_errors=True))


def batch_csv(batch: Batch) -> str:
    if not batch.done:
        raise InputError(batch.error or f"This batch is {batch.status}, so it has no answers.")
    answers = batch.predictions.values("file", "label", "probabilities", "notes", "used")
    rows = sorted([*answers, *batch.refused, *batch.skipped], key=lambda row: row["file"])
    return answers_csv(batch.model.card().probability_names, rows)


def _load(
    model: TrainedModel,
    file: Sequence[TemporaryUploadedFile],
    mask: TemporaryUploadedFile | None = None,
    box: str = "",
    slices: str = "",
    structure: str = "",
) -> Input:
    with _as_one(file) as path:
        return load_one(
            load_predictor(model.folder).recipe,
            path,
            validate(Region, {"box": box, "slices": slices, "structure": structure}),
            Path(mask.temporary_file_path()) if mask else None,
            name=_name(file),
            mask_name=mask.name if mask else None,
            is_upload=True,
        )


@contextmanager
def _as_one(files: Sequence[TemporaryUploadedFile]) -> Iterator[Path]:
    """Several files, such as a PET and its CT, as a folder of their own."""
    paths = [Path(file.temporary_file_path()) for file in files]
    if not paths[1:]:
        yield paths[0]
        return
    _check_names(files)
    with TemporaryDirectory(dir=paths[0].parent) as folder:
        for file, path in zip(files, paths, strict=True):
            if len(str(file.name).encode()) > LONGEST_NAME:
                raise InputError(f"A file's name may have up to {LONGEST_NAME} bytes.")
            Path(folder, str(file.name)).hardlink_to(path)
        yield Path(folder)


def _check_names(files: Sequence[TemporaryUploadedFile]) -> None:
    if len({each.name for each in files}) < len(files):
        raise InputError("Two files have the same name. Send their folders as a zip.")


def _name(files: Sequence[TemporaryUploadedFile]) -> str:
    return some(file.name for file in files)
