"""What decoding a scan at import has shown about it."""

from dataclasses import dataclass

import numpy as np

from nas_engine.data.labels.drafts import Draft
from nas_engine.data.manifest import Case, Depth, Grid, Measures, NamedFile
from nas_engine.data.value_range import ValueRange


@dataclass(frozen=True, slots=True)
class Probed:
    draft: Draft
    size: tuple[int, int]
    depth: Depth
    units: str | None
    lowest: float
    value_range: ValueRange | None
    is_colour: bool  # False for the marked pictures of a grey set
    is_colourful: bool
    values: tuple[int, bool]  # how many it has, and whether they look like labels
    grid: Grid | None
    structures: tuple[str, ...]
    digest: bytes
    mask_digest: int | None
    sketch: bytes | None  # None for a blank scan
    notes: tuple[str, ...]
    file_bytes: int | None
    whole: Measures
    region: Measures | None
    extent: np.ndarray | None  # a volume's lowest and highest corner in the patient, in mm

    def as_case(self) -> Case:
        """Its entry in the manifest, once it has a split."""
        draft = self.draft
        assert draft.split is not None
        return Case(
            file=draft.name,
            label=draft.label,
            split=draft.split,
            group=draft.group,
            mask=draft.mask.name if draft.mask else None,
            slices=draft.slices if self.grid else None,
            extra=draft.extra,
            parts=draft.item.parts,
            mask_parts=draft.mask.parts if draft.mask else (),
            more_masks=tuple(NamedFile(name=m.name, parts=m.parts) for m in draft.more_masks),
            structures=self.structures,
            grid=self.grid,
            value_range=self.value_range,
            digest=self.digest.hex(),
            other_kinds=tuple(
                NamedFile(name=d.name, parts=d.item.parts) for d in draft.other_kinds
            ),
            cluster=draft.cluster,
            sides=self.size,
            file_bytes=self.file_bytes,
            scanner=draft.item.scanner,
            whole=self.whole,
            region=self.region,
        )
