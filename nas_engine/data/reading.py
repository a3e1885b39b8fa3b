"""The one road from files to pixels, shared by import, training and prediction."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nas_engine.data.discovery import discover, is_dicom, pair_of
from nas_engine.data.medmnist import Arrays
from nas_engine.data.messages import DAMAGED, some
from nas_engine.data.readers.nifti import header_size, read_nifti
from nas_engine.data.readers.pictures import is_picture, read_picture
from nas_engine.data.scan import Scan
from nas_engine.data.sources import Folder, Source, is_zip, open_source
from nas_engine.errors import InputError


@dataclass(frozen=True)
class ScanFiles:
    """Where one scan lies: a file, a .hdr/.img pair or the files of a DICOM series."""

    source: Source
    names: Sequence[str]

    def read(
        self, frame: int | None = None, least_side: int | None = None, as_mask: bool = False
    ) -> Scan:
        if isinstance(self.source, Arrays):
            return self.source.scan(self.names[0])
        data = self.source.read(self.names[0])
        others = map(self.source.read, self.names[1:])
        # DICOM comes first, because its preamble may be a TIFF header.
        if is_dicom(data):
            from nas_engine.data.readers.dicom import read_dicom

            return read_dicom(itertools.chain([data], others), as_mask)
        if is_picture(data):
            return read_picture(data, least_side, as_mask)
        if header_size(data):
            return read_nifti(data, next(others, None), frame)
        if not data:
            raise InputError("the file is empty")
        raise InputError("it is not a scan: not JPEG, PNG, TIFF, BMP, NIfTI or DICOM with a header")


def holds_many(path: Path) -> bool:
    """Whether this is a folder or archive of several scans."""
    if not path.is_dir() and not is_zip(path):
        return False
    with open_source(path) as source:
        return isinstance(source, Arrays) or len(discover(source, source.listing().names).scans) > 1


@contextmanager
def open_scan(path: Path) -> Iterator[ScanFiles]:
    """Find the one scan that a file, a folder or a zip holds."""
    if not path.is_dir() and not is_zip(path):
        path = path.resolve()
        pair = pair_of(path.name)
        is_pair = pair and all(path.with_name(name).is_file() for name in pair)
        yield ScanFiles(Folder(path.parent), pair if is_pair else [path.name])
        return
    with open_source(path) as source:
        if isinstance(source, Arrays):
            raise InputError("it is a whole dataset, not one scan")
        found = discover(source, source.listing().names)
        # A mask may lie beside its scan; alone, it is what was asked for.
        items = found.scans or found.masks
        if len(items) > 1:
            names = some(item.name for item in items)
            raise InputError(f"it holds {len(items)} scans ({names}); give one at a time")
        # Losing an end slice leaves no gap to notice.
        for name, cause in found.refused:
            if cause.endswith(DAMAGED):
                raise InputError(f"{name}: {cause}")
        if not items:
            causes = "".join(f" {name}: {cause}." for name, cause in found.refused[:1])
            raise InputError(f"it holds no scan.{causes}")
        yield ScanFiles(source, items[0].files)
