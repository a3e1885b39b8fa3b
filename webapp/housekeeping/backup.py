"""One tar file with the rows of one moment, and every file that they name."""

import errno
import logging
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import SuspiciousFileOperation
from django.utils._os import safe_join
from pydantic import BaseModel

from nas_engine.core import disk, trees
from nas_engine.core.errors import InputError
from nas_engine.core.files import remove_abandoned, scratch_folder, staged
from nas_engine.core.versions import Format
from nas_engine.data.messages import naming
from webapp.accounts.audit import record
from webapp.accounts.models import Action
from webapp.datasets.models import Dataset, DatasetVersion
from webapp.home import private_file
from webapp.housekeeping import schema, tables
from webapp.jobs.models import ACTIVE, UNFINISHED, Status, job_models
from webapp.jobs.storage import files_held
from webapp.predictions.models import Batch
from webapp.results.models import Evaluation, TrainedModel
from webapp.searches.models import Run

logger = logging.getLogger(__name__)
FORMAT = Format("a mednas backup")
# It is written last, so a backup that was cut short lacks it.
INDEX = "backup.json"
FOLDERS = ("datasets", "ledger")
PATIENCE_SECONDS = 60
NO_SCANS = "Its scans are not kept in backups. Send them again."


class Index(BaseModel):
    format_version: int = FORMAT.version
    migrations: dict[str, str]


def save_backup(target: Path) -> None:
    """A backup that was killed left part of its file, in this folder or in the one before."""
    note, folder = settings.HOME / "last-backup-folder", target.parent.resolve()
    if note.exists():
        remove_abandoned(Path(note.read_text()))
    remove_abandoned(folder)
    note.write_text(str(folder))
    with staged(target) as draft, private_file(draft).open("wb") as file:
        write_backup(file)


def write_backup(out: IO[bytes]) -> None:
    if not schema.has_accounts():
        raise InputError(
            f"There is no server to back up: the database of {settings.HOME} has no accounts. "
            "Give this command the server's MEDNAS_HOME and DATABASE_URL."
        )
    if not schema.is_current():
        raise InputError("The database is of an earlier release. Back it up with that release.")
    schema.check_home()
    record(None, Action.DOWNLOAD, "A backup of the whole server")
    options: dict[str, Any] = {"bufsize": 2**20, "copybufsize": 2**20, "dereference": True}
    with (
        files_held(PATIENCE_SECONDS),
        scratch_folder(Path(settings.FILE_UPLOAD_TEMP_DIR)) as scratch,
        tarfile.open(fileobj=out, mode="w|", **options) as archive,
    ):
        (rows := scratch / "rows").mkdir()
        with tables.snapshot():
            tables.dump(rows)
            needed = dict.fromkeys(_needed())
        archive.add(rows, "rows")
        for path in (*needed, settings.HOME / "ledger"):
            for file, _ in sorted(trees.files_under(path)) if path.is_dir() else [(path, 0)]:
                _add(archive, Path(file))
        (rows / INDEX).write_text(Index(migrations=schema.version()).model_dump_json())
        archive.add(rows / INDEX, INDEX)


def restore_backup(source: IO[bytes], name: str) -> None:
    _require_empty()
    with scratch_folder(Path(settings.FILE_UPLOAD_TEMP_DIR)) as unpacked:
        try:
            with naming(name):
                _unpack(source, unpacked)
        except (tarfile.TarError, SuspiciousFileOperation):
            raise InputError(f"{name} is damaged, or is not a mednas backup.") from None
        if not (unpacked / INDEX).exists():
            raise InputError(f"{name} was cut short, or is not a mednas backup.")
        index = FORMAT.read(Index, unpacked / INDEX, name)
        schema.require_known(index.migrations.items(), name)
        tables.load(unpacked / "rows", index.migrations)
        for folder in FOLDERS:
            for path in (unpacked / folder).glob("*"):
                _move_in(path, settings.HOME / folder / path.name)
    schema.upgrade()
    for dataset in Dataset.objects.all():
        dataset.folder.mkdir(exist_ok=True)  # it is empty until a server folder is copied
    Batch.objects.filter(status__in=ACTIVE).update(status=Status.FAILED, error=NO_SCANS)
    for model in job_models():
        model._default_manager.filter(status=Status.RUNNING).update(status=Status.QUEUED)


def _needed() -> Iterator[Path]:
    """Only what the rows name: a later trial's files would not fit the search as it goes on."""
    runs = Run.objects.select_related("version__dataset")
    # Checkpoints first, while they are still those of the rows' moment.
    for run in runs.filter(status__in=UNFINISHED):
        workspace = run.workspace
        for number, status in run.trials.order_by("-number").values_list("number", "status"):
            yield (workspace.weights if status == Status.DONE else workspace.checkpoint)(number)
    done = {"status": Status.DONE}
    models = TrainedModel.objects.filter(**done).select_related("run__version__dataset")
    yield from (model.folder for model in models)
    evaluations = Evaluation.objects.filter(**done).select_related("model__run__version__dataset")
    yield from (evaluation.folder for evaluation in evaluations)
    yield from (run.workspace.store for run in runs.filter(preparation__status=Status.DONE))
    versions = DatasetVersion.objects.filter(**done).select_related("dataset")
    yield from (version.manifest_path for version in versions)
    yield from (dataset.originals for dataset in Dataset.objects.all())


def _add(archive: tarfile.TarFile, path: Path) -> None:
    """Opened first, so that its size and bytes are of one file even if it is replaced."""
    if path.is_file():
        with suppress(FileNotFoundError), path.open("rb") as file:
            name = str(path.relative_to(settings.HOME))
            archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)


def _unpack(source: IO[bytes], folder: Path) -> None:
    """Plain files alone. Debian 12's Python lacks the filter that makes `extractall` safe."""
    with tarfile.open(fileobj=source, mode="r|*", bufsize=2**20) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                disk.check_room(folder, member.size)
                _write(content, Path(safe_join(folder, member.name)))


def _write(content: IO[bytes], target: Path) -> None:
    try:
        trees.make_folders(target.parent)
        with target.open("wb") as file:
            shutil.copyfileobj(content, file, 2**20)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        logger.warning("An uploaded file is left out, since its path is too long for this home.")


def _move_in(source: Path, target: Path) -> None:
    """The command line may have entered the same test split in this home's ledger."""
    target.parent.mkdir(exist_ok=True)
    if target.is_dir():
        for file in source.iterdir():
            file.replace(target / file.name)
    else:
        source.replace(target)


def _require_empty() -> None:
    if schema.has_accounts() or any((settings.HOME / "datasets").iterdir()):
        raise InputError(
            "This server already has accounts or datasets. Restore into an empty MEDNAS_HOME "
            "and an empty database."
        )
