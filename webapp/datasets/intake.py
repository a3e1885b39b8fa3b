"""The ways that files reach the server: in batches from a client, or from an allowed folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import SuspiciousFileOperation
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile
from django.core.files.utils import validate_file_name
from django.db import transaction

from nas_engine.core import limits
from nas_engine.core.disk import PASSING_ERRORS
from nas_engine.core.errors import InputError
from nas_engine.data.messages import naming
from webapp.datasets.models import Dataset, Upload
from webapp.jobs.storage import require_room

SHEET_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")


@transaction.atomic
def add_files(
    upload: Upload, files: Sequence[TemporaryUploadedFile], paths: Sequence[str]
) -> Upload:
    """Sending a path again replaces it, so a batch can be retried."""
    if paths and len(paths) != len(files):
        raise InputError("Give one path for each file.")
    require_room()
    upload = Upload.objects.select_for_update().get(pk=upload.pk)
    places = dict(zip(paths or [str(file.name) for file in files], files, strict=True))
    for path in places:
        limits.check_path(path)
    for path, file in places.items():
        with naming(path):
            _place(upload, path, file)
    upload.save()
    return upload


def _place(upload: Upload, path: str, file: TemporaryUploadedFile) -> None:
    try:
        target = upload.folder / validate_file_name(path, allow_relative_path=True)
        replaced = target.is_file()
        upload.files += not replaced
        upload.size += (file.size or 0) - (target.stat().st_size if replaced else 0)
        _check_limits(upload)
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(file.temporary_file_path()).replace(target)
    except (SuspiciousFileOperation, OSError, ValueError) as error:
        if getattr(error, "errno", None) in PASSING_ERRORS:
            raise
        raise InputError("this is not a usable path inside a folder") from None


def _check_limits(upload: Upload) -> None:
    with naming("the upload"):
        limits.FILES.check(upload.files)
        limits.UPLOAD_BYTES.check(upload.size)


def of_one_file(user: Any, file: TemporaryUploadedFile) -> Upload:
    return add_files(Upload.objects.create(user=user), [file], [])


def keep_sheet(dataset: Dataset, file: UploadedFile) -> str:
    """Store a label sheet beside a dataset's originals. Gives its path in the dataset's folder."""
    name = str(file.name)
    with naming(name):
        if not name.lower().endswith(SHEET_ENDINGS):
            raise InputError(f"a label sheet's name must end in one of {', '.join(SHEET_ENDINGS)}")
        limits.SHEET_BYTES.check(file.size or 0)
    return FileSystemStorage(dataset.folder).save(f"sheets/{uuid4().hex}/{name}", file)


def name_of(upload: Upload) -> str:
    top = sorted(upload.folder.iterdir()) if upload.files else []
    if not top:
        raise InputError("The upload holds no files.")
    return top[0].name if len(top) == 1 else str(upload)


def allowed_origin(typed: str) -> Path:
    """A path on the server, if an administrator has allowed imports from there."""
    if not settings.IMPORT_FOLDERS:
        raise InputError(
            "This server allows no folder. Its administrator sets MEDNAS_IMPORT_FOLDERS."
        )
    path = Path(os.path.realpath(typed))
    # The home folder holds other people's uploads.
    touches_home = path.is_relative_to(settings.HOME) or settings.HOME.is_relative_to(path)
    if touches_home or not any(map(path.is_relative_to, settings.IMPORT_FOLDERS)):
        allowed = ", ".join(map(str, settings.IMPORT_FOLDERS))
        raise InputError(f"{typed}: imports must come from within {allowed}.")
    if not os.path.exists(path):  # noqa: PTH110 (a name that is too long must not raise)
        raise InputError(f"{typed}: there is no such file or folder.")
    return path
