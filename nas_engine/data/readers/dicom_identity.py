"""What a DICOM file is and belongs to, as far as its header tells."""

import io
from dataclasses import dataclass
from typing import IO

from pydicom.dataset import Dataset

from nas_engine.core.errors import InputError
from nas_engine.data.messages import decoding
from nas_engine.data.readers.dicom_headers import (
    MASK_KINDS,
    check_is_scan,
    frame_count,
    frame_value,
    kind_of,
    read_header,
    text_of,
)
from nas_engine.data.readers.dicom_seg import read_seg
from nas_engine.data.readers.rtstruct import read_rtstruct
from nas_engine.data.readers.structure_choice import Offer
from nas_engine.data.readers.structures import References, Structures


@dataclass(frozen=True, slots=True)
class Identity:
    patient: str | None
    modality: str | None
    description: str
    scanner: str
    image_id: str
    series_id: str
    space_id: str  # of its frame of reference
    frames: int
    is_slice: bool
    # Of an RTSTRUCT or a SEG:
    offer: Offer | None = None
    references: References | None = None


def identify(file: IO[bytes]) -> Identity:
    """Refuses a file that is neither a scan nor a mask."""
    with decoding(kind_of(file)):
        header = read_header(file, with_pixels=False)
        if not (structures := _structures(header)):
            check_is_scan(header)
        has_place = frame_value(header, 0, "PlanePositionSequence", "ImagePositionPatient")
        is_tomography = bool(has_place) or header.get("Modality") in ("CT", "MR", "PT")
        return Identity(
            patient=str(header.get("PatientID") or "") or None,
            modality=text_of(header, "Modality") or None,
            description=text_of(header, "SeriesDescription"),
            scanner=f"{text_of(header, 'Manufacturer')} {text_of(header, 'ManufacturerModelName')}",
            image_id=text_of(header, "SOPInstanceUID"),
            series_id=text_of(header, "SeriesInstanceUID"),
            space_id=text_of(header, "FrameOfReferenceUID"),
            frames=frame_count(header),
            is_slice=is_tomography and frame_count(header) == 1 and not structures,
            offer=structures.offer if structures else None,
            references=structures.references if structures else None,
        )


def read_structures(data: bytes) -> Structures | None:
    """None unless it is an RTSTRUCT or a SEG."""
    with decoding("DICOM file"):
        return _structures(read_header(io.BytesIO(data), with_pixels=True))


def _structures(header: Dataset) -> Structures | None:
    if (modality := text_of(header, "Modality")) not in MASK_KINDS:
        return None
    structures = read_seg(header) if modality == "SEG" else read_rtstruct(header)
    if not structures.offer.names:
        raise InputError(f"it is {MASK_KINDS[modality]} in which nothing is outlined, not a scan")
    return structures
