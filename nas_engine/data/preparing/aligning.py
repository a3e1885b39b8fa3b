"""Several kinds of scan on one grid, each in its own scale."""

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.data.manifest import Channel
from nas_engine.data.options import Axis
from nas_engine.data.preparing.resampling import resampled, view_matrix
from nas_engine.data.readers.scan import Scan, overlap, view

_SAMPLES = 2**18


def aligned(
    scan: Scan, lead: Scan, axis: Axis, grid: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """`scan` on a grid that is given in the voxels of a view of `lead`."""
    if scan is not lead:
        views = [view_matrix(each.pixels.shape, axis) for each in (scan, lead)]
        grid = np.linalg.solve(views[0], _placement(scan, lead) @ views[1] @ grid)
    return resampled(view(scan.pixels, axis), grid, shape, float(scan.pixels.min()))


def typical_value(scan: Scan, channel: Channel) -> float:
    """What its values are divided by: for MRI, the median of what is brighter than its mean."""
    if not channel.is_relative:
        return 1
    sample = scan.pixels.flat[:: scan.pixels.size // _SAMPLES | 1]
    brighter = sample[sample > sample.mean()]
    return (abs(float(np.median(brighter))) if len(brighter) else 0) or 1


def _placement(scan: Scan, lead: Scan) -> np.ndarray:
    """From a voxel of `lead` to the place in `scan` that is the same spot in the patient."""
    if scan.affine is None or lead.affine is None:
        if scan.affine is not lead.affine or scan.pixels.shape != lead.pixels.shape:
            raise InputError("it cannot be aligned: not every scan says where it lies")
        return np.eye(4)
    if not overlap(scan.extent, lead.extent):
        raise InputError("it lies elsewhere in the patient than the other scan, say their headers")
    return np.linalg.solve(scan.affine, lead.affine)
