"""Running a frozen model's ONNX graph over scans, and keeping what it says as a scoring."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nas_engine.core.progress import Progress
from nas_engine.data.manifest import Manifest, SplitName
from nas_engine.data.preparing.framing import Loaded
from nas_engine.data.preparing.store import Store
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.scoring import Record, Scoring
from nas_engine.evidence.study import Study
from nas_engine.serving.card import WEIGHTS
from nas_engine.serving.predictor import Predictor

WORST_KEPT = 24
# A scan's place in its manifest, and its pixels.
Scans = Iterable[tuple[int, Loaded]]


def stored_scans(study: Study, name: SplitName) -> Scans:
    split = Store(study.store).split(name)
    for index, first, count in zip(*np.unique(split.cases, True, return_counts=True), strict=True):
        rows = slice(first, first + count)
        yield index, Loaded(split.images[rows], split.slice_numbers[rows].tolist())


@dataclass
class Scored:
    index: int
    label: Any  # as the model's task encodes it
    probabilities: np.ndarray
    slice_numbers: list[int]
    is_unfamiliar: bool
    # Of the scans that the model got most wrong: the slice that misled it most, and its pixels.
    worst: tuple[int, np.ndarray] | None


def predict(
    predictor: Predictor,
    manifest: Manifest,
    scans: Scans,
    labels: Mapping[str, Any],
    total: int,
    progress: Progress,
) -> list[Scored]:
    """`labels` has the encoding of each of the manifest's."""
    scored: list[Scored] = []
    worst: list[tuple[float, int]] = []

    def surprise(outputs: np.ndarray, label: Any) -> np.ndarray:
        return predictor.task.surprise(outputs, np.array([label] * len(outputs)))

    for index, loaded, probabilities, is_unfamiliar in predictor.in_batches(scans):
        label = labels[manifest.cases[index].label]
        row = int(surprise(probabilities, label).argmax()) if len(probabilities) > 1 else 0
        image = row, loaded.images[row].copy()
        scored.append(
            Scored(index, label, probabilities, loaded.slice_numbers or [0], is_unfamiliar, image)
        )
        [miss] = surprise(predictor.pooled(probabilities)[None], label)
        heapq.heappush(worst, (miss, len(scored) - 1))
        if len(worst) > WORST_KEPT:
            scored[heapq.heappop(worst)[1]].worst = None
        progress(len(scored), total)
    return scored


def save(
    study: Study,
    name: str,
    predictor: Predictor,
    data: Manifest,
    roster: Roster,
    scored: list[Scored],
    facts: dict[str, Any],
) -> None:
    cases, groups = [data.cases[each.index] for each in scored], data.group_numbers()
    counts = [len(each.probabilities) for each in scored]
    firsts = np.cumsum([0, *counts[:-1]])
    worst = [
        (first + e.worst[0], e.worst[1]) for first, e in zip(firsts, scored, strict=True) if e.worst
    ]
    arrays = {
        "probabilities": np.concatenate([each.probabilities for each in scored]),
        "labels": np.repeat([each.label for each in scored], counts, 0),
        "groups": np.repeat([groups[each.index] for each in scored], counts),
        "cases": np.repeat(np.arange(len(scored)), counts),
        "slice_numbers": np.concatenate([each.slice_numbers for each in scored]),
        "worst_rows": np.array([row for row, _ in worst], int),
        "worst_images": np.array([image for _, image in worst]),
    }
    record = Record(
        data_fingerprint=data.fingerprint,
        scored_at=datetime.now(UTC),
        latency_ms=predictor.latency_ms(),
        volume_calibration=predictor.card.volume_calibration,
        unfamiliar=predictor.card.familiar and sum(each.is_unfamiliar for each in scored),
        roster=roster.narrowed_to([case.file for case in cases]),
        **facts,
    )
    # First, so that no score exists that the count does not know of.
    if record.split != "val":
        study.ledger.enter(record.ledger_key, cases, study.model / WEIGHTS)
    Scoring.save(study.folder(name), record, arrays)
