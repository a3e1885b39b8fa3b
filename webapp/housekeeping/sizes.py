"""How much disk things take."""

from functools import lru_cache
from pathlib import Path

from nas_engine.core.trees import files_under


def size_of(folder: Path) -> int:
    return sum(
        _size_of_originals(entry) if entry.name == "originals" else _size(entry)
        for entry in folder.glob("*")
    )


def _size(path: Path) -> int:
    try:
        return sum(size for _, size in files_under(path)) if path.is_dir() else path.stat().st_size
    except FileNotFoundError:  # workers delete files meanwhile
        return 0


# They may be a million files, and never change.
_size_of_originals = lru_cache(maxsize=4096)(_size)
