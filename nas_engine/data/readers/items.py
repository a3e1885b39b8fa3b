"""One scan or mask among a dataset's files."""

import re
from dataclasses import dataclass

from nas_engine.data.readers.structure_choice import Offer

_IS_HEADER = re.compile(r"\.(?:hdr|hdr\.gz|nhdr|nrrd|mhd|mha)$", re.I)


@dataclass(frozen=True, slots=True)
class Item:
    """One scan or mask, and the files that it is made of."""

    name: str
    parts: tuple[str, ...] = ()
    is_heavy: bool = False
    patient: str | None = None  # from a DICOM header: compared, but never stored or shown
    modality: str | None = None  # DICOM's code, such as PT, CT or MR
    description: str = ""  # of a DICOM series: searched for its sequence, but never stored or shown
    scanner: str | None = None  # its maker and model, from a DICOM header
    of_scan: str | None = None  # for a mask whose header refers to a series: that scan's name
    structures: Offer | None = None  # for a mask that holds named structures

    @property
    def files(self) -> tuple[str, ...]:
        return self.parts or (self.name,)

    @property
    def is_series(self) -> bool:
        """Whether its parts are DICOM slices, and not a header and its data."""
        return bool(self.parts) and not _IS_HEADER.search(self.name)
