"""The few plain numbers that are kept of each scan, while it is decoded anyway."""

from math import prod

import numpy as np

from nas_engine.data.manifest import Measures
from nas_engine.data.readers import masks
from nas_engine.data.readers.scan import Scan

_SAMPLES = 1024
_CUBIC_MM_IN_ML = 1000


def of_scan(scan: Scan) -> Measures:
    """Its mean and spread come from evenly spaced pixels."""
    pixels = scan.pixels
    thinning = pixels[..., 0].size / _SAMPLES / (100 if scan.is_volume else 1)
    step = max(int(thinning ** (1 / (3 if scan.is_volume else 2))), 1)
    sample = pixels[::step, ::step, ::step].reshape(-1, pixels.shape[-1])
    return _measures(sample, float(pixels.max()), _size(scan, 1))


def of_region(scan: Scan, region: np.ndarray) -> Measures | None:
    """A picture may have been decoded smaller than its mask."""
    sides = scan.pixels.shape[1:3]
    inside = region if region.shape[1:] == sides else masks.resampled(region, sides)
    if not len(values := scan.pixels[inside]):
        return None
    return _measures(values, float(values.max()), _size(scan, len(values) / inside.size))


def _size(scan: Scan, share: float) -> float:
    count = share * len(scan.pixels) * prod(scan.size)
    return (
        count * prod(scan.spacing) / _CUBIC_MM_IN_ML if scan.is_volume and scan.spacing else count
    )


def _measures(values: np.ndarray, highest: float, size: float) -> Measures:
    """`values` has a row for each pixel."""
    by_channel = np.ascontiguousarray(values.T, np.float64)
    means = by_channel.sum(1) / len(values)
    mean = means.sum() / len(means)
    spread = max(np.vdot(by_channel, by_channel) / values.size - mean**2, 0) ** 0.5
    found = (highest, mean, spread, size, means[0] - means[-1])
    return Measures(*(float(f"{number:.6g}") for number in found))
