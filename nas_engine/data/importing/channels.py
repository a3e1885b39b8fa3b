"""Probing each kind of scan by itself, and joining each study's kinds into one scan."""

import hashlib
from dataclasses import replace

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.progress import Progress
from nas_engine.data.findings import Report
from nas_engine.data.importing.probed import Probed
from nas_engine.data.importing.probing import probe_all
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kinds import channel_of, is_pet, unit_for
from nas_engine.data.manifest import Channel, Grid
from nas_engine.data.options import ImportOptions
from nas_engine.data.readers.scan import overlap
from nas_engine.data.readers.sources import Source


def probe_kinds(
    source: Source,
    drafts: list[Draft],
    kinds: list[str],
    options: ImportOptions,
    report: Report,
    progress: Progress,
) -> tuple[list[Probed], list[Channel]]:
    probed: dict[str, Probed] = {}
    channels = []
    for at, kind in enumerate(kinds):
        own = options.model_copy(update={"units": unit_for(kind, options.units)})
        members = [(draft, *draft.other_kinds)[at] for draft in drafts]

        def advance(done: int, total: int, before: int = at) -> None:
            progress(before * total + done, len(kinds) * total)

        scans = probe_all(source, members, own, report, advance)
        if not all(scan.grid for scan in scans) or any(scan.is_colour for scan in scans):
            raise InputError(f"only grey volumes can be joined as channels, and {kind} are not.")
        probed |= {scan.draft.name: scan for scan in scans}
        channels.append(channel_of(kind, own.units or named_unit(scans)))
    joined = []
    for draft in drafts:
        names = [each.name for each in (draft, *draft.other_kinds)]
        scans = [probed[name] for name in names if name in probed]
        if len(scans) < len(kinds):
            for scan in scans:
                report.skip(scan.draft.name, "another kind of scan that goes with it was skipped")
        elif cause := _misfit(scans):
            report.warn(f"{draft.name}: skipped, because {cause}", "Kinds that cannot be aligned")
        else:
            joined.append(_as_one(scans, kinds))
            used = joined[-1].draft.masks
            for name in sorted({m.name for s in scans for m in s.draft.masks if m not in used}):
                report.skip(name, "the mask of an earlier kind of scan is used for all kinds")
    return joined, channels


def named_unit(scans: list[Probed]) -> str | None:
    return next((scan.units for scan in scans if scan.units), None)


def _misfit(scans: list[Probed]) -> str | None:
    lead, *others = scans
    for other in others:
        assert lead.grid and other.grid
        if lead.extent is None or other.extent is None:
            if lead.extent is not other.extent or lead.grid.shape != other.grid.shape:
                return f"it and {other.draft.name} do not both say where they lie in the patient"
        elif not overlap(lead.extent, other.extent):
            return f"{other.draft.name} lies elsewhere in the patient, say their headers"
    return None


def _as_one(scans: list[Probed], kinds: list[str]) -> Probed:
    """On the first kind's grid. It has the first mask that there is, and PET's measures."""
    lead, masked = scans[0], next((scan for scan in scans if scan.draft.mask), scans[0])
    pets = (scan for scan, kind in zip(scans, kinds, strict=True) if is_pet(kind))
    measured = next(pets, lead)
    assert lead.grid and masked.grid
    return replace(
        lead,
        draft=replace(lead.draft, mask=masked.draft.mask, more_masks=masked.draft.more_masks),
        grid=lead.grid.model_copy(update={"mask_shape": _mask_shape(masked.grid, lead.grid)}),
        structures=masked.structures,
        mask_digest=masked.mask_digest,
        digest=hashlib.sha256(b"".join(scan.digest for scan in scans)).digest()[: len(lead.digest)],
        whole=measured.whole,
        region=measured.region,
    )


def _mask_shape(own: Grid, other: Grid) -> tuple[int, ...] | None:
    """In the voxels of the other grid."""
    if not (own.mask_shape and own.spacing and other.spacing):
        return own.mask_shape
    sides = np.multiply(own.mask_shape, own.spacing) / other.spacing
    return tuple(np.minimum(np.ceil(sides.round(3)), other.shape).astype(int).tolist())
