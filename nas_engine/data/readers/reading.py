"""The one road from files to pixels, shared by import, training and prediction."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nas_engine.core import memory
from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.manifest import READER_VERSION
from nas_engine.data.messages import DAMAGED, decoding
from nas_engine.data.readers.announcing import KindCheck, any_kind
from nas_engine.data.readers.detached import data_file_of, pair_of, text_header
from nas_engine.data.readers.discovery import discover, is_dicom
from nas_engine.data.readers.medmnist import Arrays, holds_arrays
from nas_engine.data.readers.metaimage import is_metaimage, read_metaimage
from nas_engine.data.readers.nifti import header_size, read_nifti
from nas_engine.data.readers.nrrd_files import is_nrrd, read_nrrd, read_segments
from nas_engine.data.readers.pictures import is_picture, read_picture
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.sources import Folder, Source, Zip, is_zip, open_zip
from nas_engine.data.readers.structures import Structures


@dataclass(frozen=True)
class ScanFiles:
    """Where one scan lies: a file, a header with its data file, or the files of a DICOM series."""

    source: Source
    names: Sequence[str]

    @memory.one_scan()
    def read(
        self,
        frame: int | None = None,
        least_side: int | None = None,
        as_mask: bool = False,
        version: int = READER_VERSION,
        check_kind: KindCheck = any_kind,
    ) -> Scan:
        """`check_kind` can refuse a volume or a picture from its header."""
        if isinstance(self.source, Arrays):
            return self.source.scan(self.names[0], check_kind)
        if check_kind is not any_kind and self._is_large_nifti():
            check_kind(True)
        data = self.source.read(self.names[0])
        return self._decode(data, frame, least_side, as_mask, version, check_kind)

    @memory.one_scan()
    def read_mask(self, frame: int | None, version: int) -> Scan | Structures:
        data, structures = self.source.read(self.names[0]), None
        if is_dicom(data):
            from nas_engine.data.readers.dicom_identity import read_structures

            structures = read_structures(data)
        elif is_nrrd(data):
            structures = read_segments(data, next(self._others(), None))
        return structures or self._decode(data, frame, None, True, version, any_kind)

    def _is_large_nifti(self) -> bool:
        """Told by its first bytes, since even reading such a file takes memory."""
        # Whatever is wrong with the file is reported when it is read.
        with suppress(InputError), decoding("file"):
            if self.source.size(self.names[0]) > memory.SMALL_BYTES:
                with self.source.open(self.names[0]) as file:
                    start = file.read(2**16)
                return not is_dicom(start) and bool(header_size(start))
        return False

    def _others(self) -> Iterator[bytes]:
        return map(self.source.read, self.names[1:])

    def _decode(
        self,
        data: bytes,
        frame: int | None,
        least_side: int | None,
        as_mask: bool,
        version: int,
        check_kind: KindCheck,
    ) -> Scan:
        others = self._others()
        # DICOM comes first, because its preamble may be a TIFF header.
        if is_dicom(data):
            from nas_engine.data.readers.dicom import read_dicom

            files = zip(self.names, itertools.chain([data], others), strict=True)
            return read_dicom(files, as_mask, version, check_kind)
        if is_picture(data):
            return read_picture(data, least_side, as_mask, check_kind)
        if is_nrrd(data):
            return read_nrrd(data, next(others, None), frame, check_kind)
        if is_metaimage(data):
            return read_metaimage(data, next(others, None), frame, check_kind)
        if header_size(data):
            return read_nifti(data, next(others, None), frame, check_kind)
        if not data:
            raise InputError("the file is empty")
        raise InputError(
            "it is not a scan: not JPEG, PNG, TIFF, BMP, NIfTI, NRRD, MetaImage or DICOM with a "
            "header"
        )


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open a folder, zip or MedMNIST file, told apart by content."""
    if path.is_dir():
        yield Folder(path)
    elif not is_zip(path):
        raise InputError("it is not a folder, a zip or a MedMNIST .npz file")
    else:
        with open_zip(path) as archive:
            yield Arrays(archive) if holds_arrays(archive) else Zip(archive)


@contextmanager
def open_scan(path: Path, as_mask: bool = False, is_upload: bool = False) -> Iterator[ScanFiles]:
    """Find the one scan that a file, a folder or a zip holds.

    The files beside an upload are other people's, so its header may not name them.
    """
    if not path.is_dir() and not is_zip(path):
        path = path.resolve()
        yield ScanFiles(Folder(path.parent), [path.name] if is_upload else _with_neighbours(path))
        return
    with open_source(path) as source:
        if isinstance(source, Arrays):
            raise InputError("it is a whole dataset, not one scan")
        found = discover(source, source.listing().names)
        # A mask may lie beside its scan; alone, it is what was asked for.
        items = (as_mask and found.masks) or found.scans or found.masks
        if len(items) > 1:
            names = some(item.name for item in items)
            raise InputError(f"it holds {len(items)} scans ({names}); give one at a time")
        # What is left of a series of two slices looks like a picture.
        for name, cause in found.refused:
            if cause.endswith(DAMAGED) and not (items and items[0].parts):
                raise InputError(f"{name}: {cause}")
        if not items:
            causes = "".join(f" {name}: {cause}." for name, cause in found.refused[:1])
            raise InputError(f"it holds no scan.{causes}")
        yield ScanFiles(source, items[0].files)


def _with_neighbours(path: Path) -> Sequence[str]:
    """The file's name; or those of a header and its data file, if it is part of such a pair."""
    pair = pair_of(path.name)
    if pair and all(path.with_name(name).is_file() for name in pair):
        return pair
    if not (data := data_file_of(path.name, text_header(Folder(path.parent), path.name))):
        return [path.name]
    if not (path.parent / data).is_file():
        raise InputError(f"its data file {data} is missing")
    return [path.name, data]
