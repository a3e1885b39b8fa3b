"""Scans for the viewer. A volume is decoded once and kept on disk, so a slice costs only itself."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from nas_engine.core import disk
from nas_engine.core.errors import InputError
from nas_engine.core.files import DRAFT_PREFIX, staged
from nas_engine.core.limits import Limit
from nas_engine.data.viewing.layers import read_stack
from nas_engine.data.viewing.planes import Planes
from webapp.datasets.models import DatasetVersion
from webapp.jobs.storage import home_lock

KEPT_BYTES = Limit("bytes", "MEDNAS_VIEWER_BYTES", 4 * 10**9)
# Within a dataset's folder, so that it is deleted with it. Backups leave it out.
FOLDER = "viewed"
PATIENCE_SECONDS = 60


@contextmanager
def planes_of(version: DatasetVersion, scan: int) -> Iterator[Planes]:
    manifest = version.manifest()
    if scan >= len(manifest.cases):
        raise InputError(f"The scans are numbered 0 to {len(manifest.cases) - 1}.")
    case, folder = manifest.cases[scan], version.dataset.folder / FOLDER / f"{version.pk}-{scan}"
    if kept := _kept(folder):
        yield kept
        return
    with _one_decode_at_a_time():
        # Another request may have decoded it while this one waited.
        if not (planes := _kept(folder)):
            planes = Planes.of(read_stack(version.dataset.source, manifest, case))
            if case.grid:
                _keep(planes, folder)
        yield planes


def _kept(folder: Path) -> Planes | None:
    try:
        planes = Planes.load(folder)
        os.utime(folder)
    except FileNotFoundError:
        return None
    return planes


def _keep(planes: Planes, folder: Path) -> None:
    """Where the disk has no room, each slice is decoded anew, which is slow but right."""
    _forget_all_but(KEPT_BYTES.value - planes.stored_bytes)
    if planes.stored_bytes <= min(KEPT_BYTES.value, disk.room(settings.HOME)):
        with suppress(OSError):
            folder.parent.mkdir(exist_ok=True)  # this fails if the dataset was just deleted
            with staged(folder) as draft:
                planes.save(draft)


def _forget_all_but(room: int) -> None:
    """Keep the volumes that were looked at last, as far as `room` bytes go."""
    found = []
    for folder in settings.HOME.glob(f"datasets/*/{FOLDER}/*"):
        with suppress(FileNotFoundError):
            size = sum(file.stat().st_size for file in folder.iterdir())
            found.append((folder.stat().st_mtime, size, folder))
    for _, size, folder in sorted(found, reverse=True):
        room -= size
        # No other decode is under way, so a draft was left by one that was killed.
        if room < 0 or folder.name.startswith(DRAFT_PREFIX):
            shutil.rmtree(folder, ignore_errors=True)


def _one_decode_at_a_time() -> AbstractContextManager[None]:
    """A whole-body CT takes a gigabyte while it is decoded."""
    refusal = "The server is busy opening other scans. Try again shortly."
    return home_lock("viewer", PATIENCE_SECONDS, refusal)
