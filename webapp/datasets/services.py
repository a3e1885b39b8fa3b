import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.core.files.move import file_move_safe
from django.db import transaction
from django.db.models import ProtectedError

from nas_engine.data.options import ImportOptions
from nas_engine.errors import InputError
from nas_engine.validation import validate
from webapp.accounts.models import Project
from webapp.datasets.models import Dataset, DatasetVersion
from webapp.jobs.queueing import enqueue


def create_dataset(
    project: Project, name: str, file: Path, file_name: str, options: Mapping[str, Any]
) -> Dataset:
    """Move `file` into the home folder and queue its import."""
    dataset = Dataset(project=project, name=name or Path(file_name).stem[:200], file_name=file_name)
    dataset.folder.mkdir()
    try:
        file_move_safe(str(file), str(dataset.upload))
        with transaction.atomic():
            dataset.save()
            import_again(dataset, options)
    except BaseException:
        shutil.rmtree(dataset.folder)
        raise
    return dataset


@transaction.atomic
def import_again(dataset: Dataset, options: Mapping[str, Any]) -> None:
    """A new version from the same upload. Earlier runs keep the version that they used."""
    chosen = validate(ImportOptions, options).model_dump(mode="json", exclude_defaults=True)
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    number = DatasetVersion.objects.filter(dataset=dataset).count() + 1
    enqueue(DatasetVersion.objects.create(dataset=dataset, number=number, options=chosen))


def ready_version(dataset: Dataset) -> DatasetVersion:
    if dataset.latest.active:
        raise InputError(f"{dataset.name} is still being imported.")
    if dataset.usable is None:
        raise InputError(f"{dataset.name} could not be imported. {dataset.latest.error}")
    return dataset.usable


def delete_dataset(dataset: Dataset) -> None:
    if dataset.latest.status == "running":
        raise InputError(f"{dataset.name} is being imported. Delete it when that is over.")
    try:
        dataset.delete()
    except ProtectedError:
        raise InputError(f"{dataset.name} cannot be deleted: searches have used it.") from None
    shutil.rmtree(dataset.folder)
