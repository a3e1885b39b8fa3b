"""How much disk things take."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path


def size_of(folder: Path | str) -> int:
    total = 0
    # Workers delete files meanwhile.
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if not entry.is_dir(follow_symlinks=False):
                    total += entry.stat(follow_symlinks=False).st_size
                else:
                    total += (_originals if entry.name == "originals" else size_of)(entry.path)
    return total


@lru_cache(maxsize=4096)
def _originals(folder: str) -> int:
    """They may be a million files, and never change."""
    return size_of(folder)
