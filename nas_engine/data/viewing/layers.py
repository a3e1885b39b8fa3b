"""A case as layers on one grid, such as its PET and its CT, read as training reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nas_engine.data.manifest import Case, Manifest
from nas_engine.data.messages import naming
from nas_engine.data.preparing.aligning import aligned
from nas_engine.data.readers import masks
from nas_engine.data.readers.reading import ScanFiles, open_source
from nas_engine.data.readers.regions import Marks
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.sources import Source

# A JPEG that is far larger than a screen is decoded smaller.
_LEAST_SIDE = 1024


@dataclass(frozen=True)
class Layer:
    name: str
    unit: str | None
    values: np.ndarray  # slices × rows × columns × 1, or × 3 for colour


@dataclass(frozen=True)
class Stack:
    scan: Scan  # for the geometry that the layers share
    layers: list[Layer]
    mask: np.ndarray | None  # slices × rows × columns


def read_stack(path: Path, manifest: Manifest, case: Case) -> Stack:
    with open_source(path) as source:
        scan, layers = read_layers(source, manifest, case)
        return Stack(scan, layers, _read_mask(source, manifest, case, scan))


def read_layers(source: Source, manifest: Manifest, case: Case) -> tuple[Scan, list[Layer]]:
    files = ScanFiles(source, case.parts or [case.file])
    with naming(case.file):
        scan = files.read(manifest.options.frame, _LEAST_SIDE, version=manifest.reader_version)
    values = scan.pixels if scan.is_colour else scan.pixels[..., :1]
    if not case.other_kinds:
        return scan, [Layer(manifest.kind or "Scan", scan.units or manifest.units, values)]
    first, *others = manifest.channel_kinds
    layers = [Layer(first.name, first.units, values)]
    for kind, file in zip(others, case.other_kinds, strict=True):
        with naming(file.name):
            own = ScanFiles(source, file.parts or [file.name])
            other = own.read(manifest.options.frame, version=manifest.reader_version)
            values = aligned(other, scan, "axial", np.eye(4), scan.pixels.shape[:3])
        layers.append(Layer(kind.name, kind.units, values))
    return scan, layers


def _read_mask(source: Source, manifest: Manifest, case: Case, scan: Scan) -> np.ndarray | None:
    if case.mask is None:
        return None
    named = [(case.mask, case.mask_parts), *((each.name, each.parts) for each in case.more_masks)]
    files = [(ScanFiles(source, parts or [name]), name) for name, parts in named]
    marks = Marks(files, manifest.options.frame, manifest.reader_version)
    region = marks.region(scan, case.structures or marks.structures(manifest.options.structure))
    size = scan.pixels.shape[1:3]
    return region if region.shape[1:] == size else masks.resampled(region, size)
