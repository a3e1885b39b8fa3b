"""Using an upload, which can be done only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from django.db import transaction

from nas_engine.core.errors import InputError
from webapp.datasets.intake import SHEET_ENDINGS
from webapp.datasets.models import Dataset, Upload

ARCHIVE_ENDINGS = (".zip", ".npz")
USED = "These files have been used already, or waited too long. Look for them, or send them again."


@contextmanager
def held(upload: Upload) -> Iterator[Upload]:
    """A transaction in which no other request can use it. Of two at once, the second is refused."""
    with transaction.atomic():
        if not (present := Upload.objects.select_for_update().filter(pk=upload.pk).first()):
            raise InputError(USED)
        yield present


def sheets_beside_archive(dataset: Dataset) -> list[str]:
    """Of an upload that is one archive and label sheets, set the sheets apart as added ones.

    An archive is read only when it is alone. Gives the sheets' paths in the dataset's folder.
    """
    archives: list[Path] = []
    sheets: list[Path] = []
    for path in dataset.originals.iterdir():
        if not (path.is_file() and path.suffix.lower() in (*ARCHIVE_ENDINGS, *SHEET_ENDINGS)):
            return []
        (archives if path.suffix.lower() in ARCHIVE_ENDINGS else sheets).append(path)
    if len(archives) != 1:
        return []
    places = {path: Path("sheets", uuid4().hex, path.name) for path in sorted(sheets)}
    for path, place in places.items():
        (dataset.folder / place).parent.mkdir(parents=True)
        path.rename(dataset.folder / place)
    return [place.as_posix() for place in places.values()]
