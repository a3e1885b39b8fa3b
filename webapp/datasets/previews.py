"""Pictures for the dataset page. They are drawn from pixels, so they carry no header or EXIF."""

import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from nas_engine.core.parallel import in_parallel
from nas_engine.data.manifest import Case, Manifest
from nas_engine.data.messages import naming
from nas_engine.data.options import Axis, Preprocessing
from nas_engine.data.preparing.fitting import fit_framing, lacks, request_for
from nas_engine.data.preparing.framing import Framing, Loaded
from nas_engine.data.readers.reading import open_source
from nas_engine.data.readers.scan import VIEW_AXES
from nas_engine.data.viewing.planes import Planes
from nas_engine.serving.pictures import as_picture, as_png, displayable, side_by_side

_UNCHOSEN_SIDE = 128
_SLICE_SIDE = 384


def preview(
    source: Path, manifest: Manifest, preprocessing: Preprocessing, count: int = 8
) -> list[tuple[str, bytes]]:
    """A caption and a PNG for a few training cases of each class, as the network gets them."""
    if preprocessing.image_size is None:
        size = (_UNCHOSEN_SIDE, _UNCHOSEN_SIDE)
        preprocessing = preprocessing.model_copy(update={"image_size": size})
    framing = fit_framing(manifest, preprocessing)
    cases = _sample(manifest, framing, count)
    if not cases:
        return []
    with naming("The dataset"), open_source(source) as files:

        def render(case: Case) -> Loaded:
            return framing.render(request_for(files, case, framing))

        shown = [_middle(loaded) for loaded in in_parallel(render, cases, framing.volumes)]
    # One brightness scale for all, as in training, so that patients can be compared.
    images = (side_by_side if framing.has_several_kinds else displayable)(
        np.stack([image for image, _ in shown])
    )
    return [
        (f"{case.label}: {case.file}{suffix}", as_png(as_picture(image)))
        for case, image, (_, suffix) in zip(cases, images, shown, strict=True)
    ]


def slice_count(case: Case, axis: Axis = "axial") -> int:
    return case.grid.shape[VIEW_AXES[axis][0]] if case.grid else 1


def slice_picture(planes: Planes, axis: Axis, number: int) -> bytes:
    """A PNG of one whole slice, counted from 1, in true proportions and the scan's own range."""
    [values, *_], _ = planes.cut(axis, number)
    low, high = planes.facts.layers[0].window
    shades = np.clip((values.astype(np.float32) - low) / (high - low), 0, 1)
    picture = as_picture(np.rint(shades * 255).astype(np.uint8))
    down, across = planes.pixel_mm(axis) or (1, 1)
    extent = np.array([picture.width * across, picture.height * down])
    width, height = np.ceil(extent / extent.max() * _SLICE_SIDE).astype(int).tolist()
    return as_png(picture.resize((width, height), Image.Resampling.BILINEAR))


def _sample(manifest: Manifest, framing: Framing, count: int) -> list[Case]:
    cases = [case for case in manifest.cases if case.split == "train" and not lacks(case, framing)]
    task, heaps = manifest.task, defaultdict(list)
    strata = task.strata(task.encoded([case.label for case in cases])) if cases else ()
    for case, stratum in zip(cases, strata, strict=True):
        heaps[stratum].append(case)
    spread = [heap[:: max(1, len(heap) // max(1, count))] for _, heap in sorted(heaps.items())]
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*spread))
    return list(itertools.islice(filter(None, in_turn), count))


def _middle(loaded: Loaded) -> tuple[np.ndarray, str]:
    planes, numbers = loaded.planes()
    middle = len(planes) // 2
    suffix = f", slice {numbers[middle]} (of {numbers[0]} to {numbers[-1]})" if numbers else ""
    return planes[middle].copy(), suffix
