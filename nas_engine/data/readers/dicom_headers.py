"""What a DICOM header says about its file, and whether that file is a scan at all."""

import logging
import warnings
import zlib
from collections.abc import Iterable
from typing import IO, Any, BinaryIO, cast

import pydicom
from pydicom.dataset import Dataset
from pydicom.filereader import read_dataset, read_preamble

from nas_engine.core import limits, memory
from nas_engine.core.errors import InputError
from nas_engine.data.messages import DAMAGED, decoding

# pydicom quotes odd header values, such as names, in its warnings and logs.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)  # its child loggers inherit this
warnings.filterwarnings("ignore", module=r"pydicom\b")

MASK_KINDS = {
    "SEG": "a DICOM segmentation (SEG)",
    "RTSTRUCT": "a set of radiotherapy contours (RTSTRUCT)",
}
_STORED_AS: dict[str, str] = {
    pydicom.uid.SegmentationStorage: "SEG",
    pydicom.uid.RTStructureSetStorage: "RTSTRUCT",
    pydicom.uid.RTDoseStorage: "RTDOSE",
    pydicom.uid.RTPlanStorage: "RTPLAN",
}
_NOT_SCANS = {
    "RTDOSE": "a radiotherapy dose map (RTDOSE)",
    "RTPLAN": "a radiotherapy plan (RTPLAN)",
    "SR": "a structured report (SR)",
}


@memory.one_scan()
def read_header(file: IO[bytes], with_pixels: bool) -> Dataset:
    _check_unpacked_size(cast(BinaryIO, file))
    file.seek(0)
    return pydicom.dcmread(file, stop_before_pixels=not with_pixels)


def kind_of(file: IO[bytes]) -> str:
    """What to call the file. Its first bytes tell, even where the rest is damaged."""
    with decoding("DICOM file"):
        stored_as = _meta(cast(BinaryIO, file)).get("MediaStorageSOPClassUID")
        file.seek(0)
        return f"{_STORED_AS.get(str(stored_as), 'DICOM')} file"


def _meta(file: BinaryIO) -> Dataset:
    read_preamble(file, force=False)
    return read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)


def _check_unpacked_size(file: BinaryIO) -> None:
    """pydicom unpacks a deflated file whole, even to read its header."""
    if _meta(file).get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian:
        unpacker, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not unpacker.eof and (block := file.read(2**14)):
            size += len(unpacker.decompress(block))
            limits.FILE_BYTES.check(size)
        memory.reserve(2 * size)


def check_is_scan(header: Dataset) -> None:
    if kind := MASK_KINDS.get(str(header.get("Modality"))):
        raise InputError(f"it is {kind}, not a scan; give it as the mask of its scan")
    if kind := _NOT_SCANS.get(str(header.get("Modality"))):
        raise InputError(f"it is {kind}, not a scan")
    if "DirectoryRecordSequence" in header:
        raise InputError("it is a DICOMDIR index, not a scan")
    if not header.get("Rows") or not header.get("Columns"):
        kind = header.file_meta.get("MediaStorageSOPClassUID")
        if not header.file_meta.get("TransferSyntaxUID") or (kind and "Image" in kind.name):
            raise InputError(f"the DICOM file {DAMAGED}")
        raise InputError("it is not a scan: this DICOM file holds no picture")
    image_type = str(header.get("ImageType", "")).upper()
    if "LOCALIZER" in image_type:
        raise InputError("it is a localizer, not a scan")
    if "MOSAIC" in image_type:
        raise InputError("it is a mosaic of many slices; convert it to NIfTI first")


def text_of(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def ids_in(entries: Iterable[Dataset], keyword: str) -> frozenset[str]:
    return frozenset(text_of(entry, keyword) for entry in entries) - {""}


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def frame_value(header: Dataset, frame: int, group: str, keyword: str) -> Any:
    """A value that enhanced files keep in functional groups, and others at the top."""
    for sequence, position in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        entries = header.get(sequence)
        if entries and (found := entries[position].get(group)) and keyword in found[0]:
            return found[0].get(keyword)
    return header.get(keyword)
