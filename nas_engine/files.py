"""Writing files and folders so that a reader finds them whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path to make a file or folder at; it becomes `target` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".staged-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if target.is_dir():
            shutil.rmtree(target)
        draft.replace(target)


def write_text(target: Path, text: str) -> None:
    with staged(target) as draft:
        draft.write_text(text, encoding="utf-8")
