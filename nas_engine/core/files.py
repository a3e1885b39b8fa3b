"""Writing files and folders so that a reader finds them whole or not at all."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from nas_engine.core import trees

DRAFT_PREFIX = ".staged-"
# Held by the process that writes a draft. The system releases it if that process is killed.
_IN_USE = ".in-use"
# For a draft that has no such lock. No copy, preparation or export takes this long.
_DRAFT_SECONDS = 2 * 24 * 3600
# Entered around the moment that a file is put in place. It raises if that is no longer allowed.
Fence = Callable[[], AbstractContextManager[object]]


@contextmanager
def staged(target: Path, fence: Fence = nullcontext, replace: bool = True) -> Iterator[Path]:
    """Yield an unused path to make a file or folder at; it becomes `target` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        _flush(draft)
        with fence():
            if replace and target.is_dir():
                shutil.rmtree(target)
            if replace or not target.exists():
                draft.replace(target)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden, private folder. If this process is killed, `remove_abandoned` deletes it."""
    scratch = Path(tempfile.mkdtemp(dir=parent, prefix=DRAFT_PREFIX))
    try:
        with FileLock(scratch / _IN_USE):
            yield scratch
    finally:
        trees.remove(scratch)


def remove_abandoned(folder: Path) -> None:
    """Delete the drafts that killed processes left in a folder, and none that is being written."""
    for scratch in folder.glob(f"{DRAFT_PREFIX}*"):
        # A lock that is held raises an OSError too.
        with suppress(OSError):
            if _can_be_judged(scratch):
                with FileLock(scratch / _IN_USE, blocking=False):
                    pass
                trees.remove(scratch)


def _can_be_judged(scratch: Path) -> bool:
    """Whether it is ours, and its writer has had time to lock it. It does so before it writes."""
    status = scratch.lstat()
    if scratch.is_symlink() or status.st_uid != os.geteuid():
        return False
    names = {entry.name for entry in scratch.iterdir()}
    return names > {_IN_USE} or status.st_mtime < time.time() - _DRAFT_SECONDS


def write_text(target: Path, text: str) -> None:
    with staged(target) as draft:
        draft.write_text(text, encoding="utf-8")


def _flush(draft: Path) -> None:
    """After a power cut, a renamed file may otherwise be there and empty."""
    files = list(draft.iterdir()) if draft.is_dir() else [draft]
    # A copied dataset has too many to wait for, and its source remains.
    for path in filter(Path.is_file, files if len(files) < 50 else []):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def open_home() -> Path:
    """The user's own folder, which the library, the command line and the server share."""
    home = Path(os.environ.get("MEDNAS_HOME") or user_data_path("mednas")).expanduser().resolve()
    # A server keeps patients' scans here, on a machine that others share.
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home
