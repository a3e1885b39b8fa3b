"""Finding copies and near copies among many scans, in close to linear time."""

import hashlib

import numpy as np
from PIL import Image

from nas_engine.data.scan import Scan

_THUMBNAIL = 32
_FREQUENCIES = 16
_COSINES = np.cos(
    np.pi * np.outer(np.arange(1, _FREQUENCIES + 1), np.arange(_THUMBNAIL) + 0.5) / _THUMBNAIL
).astype(np.float32)
_MOST_DIFFERING_BITS = 24  # of 256; unrelated pictures differ in about 128
_NEIGHBOURS = 3


def digest(scan: Scan) -> bytes:
    """Equal for equal pixels, whatever the file's name or header says."""
    hashed = hashlib.sha256(repr((scan.size, scan.pixels.shape)).encode())
    hashed.update(np.ascontiguousarray(scan.pixels).data)
    return hashed.digest()[:16]


def sketch(scan: Scan) -> bytes:
    """A perceptual hash: it survives resizing, recompression and a change of brightness."""
    grey = scan.pixels[..., scan.pixels.shape[-1] // 2]  # green carries most of the brightness
    plane = grey.mean(axis=0) if scan.is_volume else grey[0].astype(np.float32)
    small = Image.fromarray(plane).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR)
    spectrum = _COSINES @ np.asarray(small) @ _COSINES.T
    return np.packbits(spectrum > 0).tobytes()


def near_pairs(sketches: list[bytes]) -> list[tuple[int, int]]:
    """Pairs of indices whose sketches nearly agree.

    Near copies share long runs of bits. So sort by the run that starts at each byte, and compare
    only neighbours: the cost does not depend on how alike the dataset is.
    """
    if len(sketches) < 2:
        return []
    table = np.frombuffer(b"".join(sketches), np.uint8).reshape(len(sketches), -1)
    words = table.view(np.uint64)
    found = []
    for start in range(table.shape[1]):
        run = table.take(range(start, start + 8), axis=1, mode="wrap").view(">u8")[:, 0]
        order = np.argsort(run.astype(np.uint64), kind="stable")
        ranked = words[order]
        for gap in range(1, _NEIGHBOURS + 1):
            differing = np.bitwise_count(ranked[gap:] ^ ranked[:-gap]).sum(axis=1)
            close = np.flatnonzero(differing <= _MOST_DIFFERING_BITS)
            first, second = order[close], order[close + gap]
            found.append(np.minimum(first, second) * len(table) + np.maximum(first, second))
    return [divmod(code, len(table)) for code in np.unique(np.concatenate(found)).tolist()]
