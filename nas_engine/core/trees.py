"""Walking and deleting folders of any depth. The standard library's functions recurse."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


def files_under(root: Path | str) -> Iterator[tuple[str, int]]:
    """The path and size of everything but folders, in no order. Links are not followed."""
    waiting = [str(root)]
    while waiting:
        with _unless_out_of_reach(), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with _unless_out_of_reach():
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    else:
                        yield entry.path, entry.stat(follow_symlinks=False).st_size


@contextmanager
def _unless_out_of_reach() -> Iterator[None]:
    """Another process may delete a file meanwhile, and no call takes a path of over 4 KB."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):
            raise


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        for each in (*reversed(folder.parents), folder):
            each.mkdir(exist_ok=True)


def remove(path: Path) -> None:
    """Delete a file or a folder, as far as that is possible."""
    if path.is_symlink() or not path.is_dir():
        with suppress(OSError):
            path.unlink()
        return
    waiting = [path]
    while waiting:
        with suppress(OSError):
            folder = waiting.pop()
            waiting += _emptied(folder, path)
            folder.rmdir()
    with suppress(OSError):
        path.rmdir()


def _emptied(folder: Path, top: Path) -> list[Path]:
    """Delete its files, and move its folders up into `top`, where their paths are short."""
    moved = []
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if not entry.is_dir(follow_symlinks=False):
                Path(entry).unlink()
            else:
                moved.append(
                    Path(entry) if folder == top else Path(entry).rename(top / uuid4().hex)
                )
    return moved
