from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, get_args

from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.db import transaction

from nas_engine.core.errors import InputError
from nas_engine.core.validation import validate
from nas_engine.data.options import Axis, ImportOptions, is_declined, listed
from webapp.accounts.audit import record_row
from webapp.accounts.models import Action, Project
from webapp.accounts.projects import own_project
from webapp.datasets import intake, previews, uploads, viewer
from webapp.datasets.models import Dataset, DatasetVersion, Upload
from webapp.jobs.models import ACTIVE, Status
from webapp.jobs.queueing import enqueue
from webapp.jobs.storage import require_room, tidy_after_commit


def create_dataset(
    user: Any,
    name: str = "",
    options: Mapping[str, Any] | None = None,
    project: Project | None = None,
    file: TemporaryUploadedFile | None = None,
    upload: Upload | None = None,
    folder: str = "",
) -> Dataset:
    """Queue the import of one file, of an upload sent in batches, or of a server folder."""
    if sum(map(bool, (file, upload, folder))) != 1:
        raise InputError("Give one of these: a file, an upload or a folder on the server.")
    validate(ImportOptions, options or {})
    require_room()
    dataset = Dataset(project=project or own_project(user), user=user, name=name)
    if file:
        upload = intake.of_one_file(user, file)
    if not upload:
        origin = intake.allowed_origin(folder)
        dataset.origin = str(origin)
        _begin(dataset, origin.name, options or {})
        return dataset
    with uploads.held(upload) as upload:
        _begin(dataset, intake.name_of(upload), options or {})
        upload.folder.rename(dataset.originals)
        upload.delete()
        dataset.versions.update(sheets=uploads.sheets_beside_archive(dataset))
    return dataset


@transaction.atomic
def _begin(dataset: Dataset, file_name: str, options: Mapping[str, Any]) -> None:
    # Only an archive's ending is no part of its name: a folder may be called "study v1.2".
    is_archive = Path(file_name).suffix.lower() in uploads.ARCHIVE_ENDINGS
    dataset.file_name = file_name
    dataset.name = dataset.name or (Path(file_name).stem if is_archive else file_name)[:200]
    dataset.save()
    import_again(dataset, options)
    record_row(dataset.user, Action.UPLOAD, dataset)
    dataset.folder.mkdir()


def rename(dataset: Dataset, name: str) -> None:
    """Its runs follow, since their names refer to its name."""
    Dataset.objects.filter(pk=dataset.pk).update(name=name)


@transaction.atomic
def import_again(
    dataset: Dataset,
    options: Mapping[str, Any],
    sheet: UploadedFile | None = None,
    remove_sheets: Collection[str] = (),
) -> None:
    """A new version from the same upload. Earlier runs keep the version that they used.

    It keeps the sheets that were added before, less those removed or replaced by `sheet`.
    """
    require_room()
    chosen = validate(ImportOptions, options).model_dump(mode="json", exclude_defaults=True)
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    last = DatasetVersion.objects.filter(dataset=dataset).first()
    added = {Path(path).name.casefold(): path for path in last.sheets} if last else {}
    for name in remove_sheets:
        if added.pop(name.casefold(), None) is None:
            raise InputError(f"No sheet called {name} has been added.")
    if sheet:
        added[str(sheet.name).casefold()] = intake.keep_sheet(dataset, sheet)
        if chosen.get("sheet"):  # or the earlier choice of sheets would leave this one unread
            others = [name for name in listed(chosen["sheet"]) if not is_declined(name)]
            chosen["sheet"] = ", ".join(dict.fromkeys([*others, str(sheet.name)]))
    version = DatasetVersion.objects.create(
        dataset=dataset,
        number=last.number + 1 if last else 1,
        options=chosen,
        sheets=list(added.values()),
    )
    enqueue(version)


@transaction.atomic
def answer(dataset: Dataset, version: int, choice: int) -> None:
    """Import again with one of the choices that `version` offered, counted from 0."""
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    asking = DatasetVersion.objects.filter(dataset=dataset)[0]
    choices = asking.question["choices"] if asking.question and asking.number == version else []
    if choice < len(choices):  # or else a second click or another tab has answered it
        import_again(dataset, asking.options | choices[choice]["options"])


@transaction.atomic
def declare_unit(dataset: Dataset, unit: str | None) -> None:
    """Say what the values of its volumes are in, or with None that they are in neither unit."""
    dataset = Dataset.objects.select_for_update().get(pk=dataset.pk)
    if not dataset.lacks_unit:  # a second click or another tab has answered
        return
    if unit:
        import_again(dataset, dataset.latest.options | {"units": unit})
    else:
        Dataset.objects.filter(pk=dataset.pk).update(is_unitless=True)


def cancel_import(dataset: Dataset) -> None:
    """A worker notices at its next heartbeat. The files stay, and can be imported again."""
    if not dataset.versions.filter(status__in=ACTIVE).update(status=Status.CANCELLED, error=""):
        raise InputError(f"{dataset.name} is not being imported.")


@transaction.atomic
def discard_attempts(dataset: Dataset) -> None:
    """Forget the corrections that came to nothing since the version in use, and their sheets."""
    dataset = Dataset.objects.select_for_update().get(pk=dataset.pk)
    usable = ready_version(dataset)
    attempts = dataset.versions.filter(number__gt=usable.number)
    if not attempts:
        raise InputError(f"{dataset.name} has no failed correction to discard.")
    in_use = {path for each in dataset.versions.exclude(pk__in=attempts) for path in each.sheets}
    for path in {path for attempt in attempts for path in attempt.sheets} - in_use:
        tidy_after_commit(partial((dataset.folder / path).unlink, missing_ok=True))
    attempts.delete()


def ready_version(dataset: Dataset, number: int | None = None) -> DatasetVersion:
    """The version with that number, or else the newest that can be used."""
    if number is not None:
        if chosen := next(
            (v for v in dataset.versions.all() if v.number == number and v.done), None
        ):
            return chosen
        raise InputError(f"{dataset.name} has no usable version {number}.")
    if dataset.latest.active:
        raise InputError(f"{dataset.name} is still being imported.")
    if dataset.usable is None:
        cause = dataset.latest.error or "Its import was cancelled."
        raise InputError(f"{dataset.name} could not be imported. {cause}")
    return dataset.usable


def scans(version: DatasetVersion, **wanted: str) -> list[dict[str, Any]]:
    return [
        {
            **viewer.described(number, case),
            "columns": case.extra,
            "slices": {axis: previews.slice_count(case, axis) for axis in get_args(Axis)},
        }
        for number, case in viewer.matching(version, **wanted)
    ]
