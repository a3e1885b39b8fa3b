"""Finding, in another dataset, the scans and patients of a model's own."""

from dataclasses import dataclass

import numpy as np

from nas_engine.data.importing import duplicates
from nas_engine.data.manifest import Case
from nas_engine.data.readers.scan import Scan
from nas_engine.data.splits import joined


@dataclass(frozen=True)
class Sketched:
    case: Case
    # None for a scan that the network was never given, which only an exact copy can match.
    sketch: bytes | None = None

    @classmethod
    def of(cls, case: Case, images: np.ndarray) -> "Sketched":
        """From the network's own input, so that the files' sizes and formats do not matter."""
        pixels = images.reshape(-1, *images.shape[-3:]).astype(np.float32)
        return cls(case, duplicates.sketch(Scan(pixels, pixels.shape[1:3], "float", True)))


def overlapping(known: list[Sketched], new: list[Sketched]) -> tuple[np.ndarray, set[str]]:
    """Which new scans to leave out, and the shared patient ids that were not reason enough.

    Ids such as 17 recur among hospitals. They count once a shared picture has one id in both.
    """
    pictures = _pictures(known + new)
    seen = {(picture, each.case.group) for picture, each in zip(pictures, known, strict=False)}
    offered = [(p, each.case.group) for p, each in zip(pictures[len(known) :], new, strict=True)]
    seen_pictures = {picture for picture, _ in seen}
    met = {group for picture, group in offered if picture in seen_pictures}
    shared = {group for _, group in seen if group} & {group for _, group in offered if group}
    if any(pair[1] and pair in seen for pair in offered):
        met |= shared
    left_out = [p in seen_pictures or (group is not None and group in met) for p, group in offered]
    return np.array(left_out, bool), shared - met


def _pictures(scans: list[Sketched]) -> list[int]:
    """A number for each scan, which its copies share. Another mask or crop hides no exact copy."""
    firsts: dict[str | int, int] = {}
    exact = [firsts.setdefault(each.case.digest or at, at) for at, each in enumerate(scans)]
    sketches = {at: each.sketch for at, each in enumerate(scans) if each.sketch}
    places, pairs = list(sketches), duplicates.near_pairs(list(sketches.values()))
    return joined(exact, [(places[one], places[other]) for one, other in pairs])
