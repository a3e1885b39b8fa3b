"""Deleting what has expired, and what a killed process left."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from nas_engine.core.errors import InputError
from nas_engine.core.files import remove_abandoned
from nas_engine.core.trees import remove
from webapp.datasets.models import Upload
from webapp.jobs.models import ACTIVE, UNFINISHED, Status, Worker
from webapp.jobs.roster import lease_began
from webapp.jobs.storage import files_held
from webapp.predictions.models import Batch
from webapp.searches.models import Run

PERIOD_SECONDS = 600
TRASH = "deleted-"
EXPIRED = "Its scans waited too long for a worker, and were deleted. Send them again."


def sweep_when_due(**_: Any) -> None:
    """All workers share one mark, so that one of them sweeps."""
    mark = settings.HOME / "swept"
    if _older(mark, PERIOD_SECONDS):
        with suppress(InputError), files_held(0):
            mark.touch()
            sweep()


def sweep() -> None:
    _expire_uploads()
    datasets = settings.HOME / "datasets"
    with_weights = {int(folder.parent.name) for folder in datasets.glob("*/runs/*/weights")}
    for run in Run.objects.filter(pk__in=with_weights).exclude(status__in=UNFINISHED):
        run.workspace.clear()
    for place in ("*", "*/prepared", "*/runs/*", "*/runs/*/evaluations"):
        for folder in datasets.glob(f"{place}/"):
            remove_abandoned(folder)
    remove_abandoned(settings.HOME / "uploading")
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    Worker.objects.filter(seen__lt=lease_began()).delete()


def discard(folders: Iterable[Path]) -> Path:
    """Move them to where the sweep finds them, should this process end before it deletes them."""
    trash = Path(mkdtemp(prefix=TRASH, dir=settings.HOME / "uploading"))
    for number, folder in enumerate(folders):
        with suppress(FileNotFoundError):
            folder.rename(trash / str(number))
    return trash


def _expire_uploads() -> None:
    expired = timezone.now() - settings.KEEP_UPLOADS
    Upload.objects.filter(updated__lt=expired).delete()
    waiting = Batch.objects.filter(status=Status.QUEUED, created__lt=expired)
    waiting.update(status=Status.FAILED, error=EXPIRED)
    wanted = {
        row.folder for row in (*Upload.objects.all(), *Batch.objects.filter(status__in=ACTIVE))
    }
    for path in (settings.HOME / "uploading").iterdir():
        is_old = _older(path, settings.KEEP_UPLOADS.total_seconds())
        if path.name.startswith(TRASH) or (is_old and path not in wanted):
            remove(path)


def _older(path: Path, seconds: float) -> bool:
    try:
        return path.stat().st_mtime < time.time() - seconds
    except FileNotFoundError:
        return True
