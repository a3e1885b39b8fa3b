"""Scoring a frozen model, through its ONNX graph, on a split or on another dataset."""

import heapq
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np

from nas_engine.data.fitting import lacks, request_for
from nas_engine.data.framing import Loaded
from nas_engine.data.manifest import Manifest, SplitName
from nas_engine.data.messages import naming, some
from nas_engine.data.parallel import in_parallel
from nas_engine.data.sources import open_source
from nas_engine.data.store import Store
from nas_engine.errors import InputError
from nas_engine.evaluation.overlap import Sketched, overlapping
from nas_engine.evaluation.scoring import Record, ScoredScan, Scoring
from nas_engine.progress import Progress, no_progress
from nas_engine.serving.card import WEIGHTS
from nas_engine.serving.predictor import Predictor
from nas_engine.study.study import Study
from nas_engine.study.targets import External, Target, scoring_name

WORST_KEPT = 24
# A scan's place in its manifest, and its pixels.
Scans = Iterable[tuple[int, Loaded]]


def score(study: Study, target: Target, progress: Progress = no_progress) -> None:
    """Once: what this model has been scored on is left as it is."""
    if study.folder(scoring_name(target)).exists():
        return
    if isinstance(target, External):
        _score_external(study, target, progress)
    else:
        _score_split(study, target, progress)


def _score_split(study: Study, name: Literal["val", "test"], progress: Progress) -> None:
    manifest, predictor = study.manifest, Predictor(study.model)
    listed = sum(case.split == name for case in manifest.cases)
    count = len(np.unique(Store(study.store).split(name).cases))
    if not count:
        raise InputError(f"{study.dataset} has no {name} split to score on.")
    labels = {label: number for number, label in enumerate(study.card.classes)}
    scored = _predict(predictor, manifest, _stored(study, name), labels, count, progress)
    flow = [("In the split", listed), ("Left out for lack of a mask or slices", listed - count)]
    facts = {"split": name, "dataset": study.dataset, "flow": flow}
    _save(study, name, predictor, manifest, scored, facts)


def _score_external(study: Study, data: External, progress: Progress) -> None:
    manifest, predictor = data.manifest, Predictor(study.model)
    labels = {name: study.card.classes.index(to) for name, to in data.class_map.items() if to}
    mapped = [index for index, case in enumerate(manifest.cases) if case.label in labels]
    refused: list[str] = []
    sketches: dict[int, Sketched] = {}

    def sketched(scans: Scans) -> Scans:
        for index, loaded in scans:
            sketches[index] = Sketched.of(manifest.cases[index], loaded.images)
            yield index, loaded

    with closing(_rendered(data, mapped, predictor, refused)) as scans:
        scored = _predict(predictor, manifest, sketched(scans), labels, len(mapped), progress)
    if not scored:
        raise InputError(f"The model can read no scan of {data.name}. {refused[0]}")
    known = [
        Sketched.of(study.manifest.cases[index], loaded.images)
        for name in ("train", "val")
        for index, loaded in _stored(study, name)
    ]
    met, shared_ids = overlapping(known, list(sketches.values()))
    overlap = [
        manifest.cases[each.index].file for each, out in zip(scored, met, strict=True) if out
    ]
    if met.all():
        raise InputError(f"Every patient of {data.name} is in the training or validation data.")
    flow = [
        ("In the dataset", len(manifest.cases)),
        ("Left out with their class", len(manifest.cases) - len(mapped)),
        ("Refused by the model", len(refused)),
        ("Left out for overlap with training or validation", len(overlap)),
    ]
    kept = [each for each, out in zip(scored, met, strict=True) if not out]
    facts = {
        "split": "external",
        "dataset": data.name,
        "class_map": data.class_map,
        "flow": flow,
        "overlap": overlap,
        "cautions": list(_external_cautions(refused, overlap, shared_ids)),
    }
    _save(study, scoring_name(data), predictor, manifest, kept, facts)


def _external_cautions(refused: list[str], overlap: list[str], ids: set[str]) -> Iterator[str]:
    if overlap:
        yield (
            f"This dataset overlaps the training or validation data. {len(overlap):,} scans of "
            f"such patients are left out: {some(overlap, 3)}."
        )
    if ids:
        yield (
            f"{len(ids):,} patient ids also occur in the training or validation data "
            f"({some(sorted(ids), 3)}), with no picture in common. They were scored. If they are "
            "the same people, these results are too high."
        )
    if refused:
        yield f"The model refused {len(refused):,} scans, such as {refused[0].rstrip('.')}."


def _stored(study: Study, name: SplitName) -> Scans:
    split = Store(study.store).split(name)
    for index, first, count in zip(*np.unique(split.cases, True, return_counts=True), strict=True):
        rows = slice(first, first + count)
        yield index, Loaded(split.images[rows], split.slice_numbers[rows].tolist())


def _rendered(
    data: External, indices: list[int], predictor: Predictor, refused: list[str]
) -> Generator[tuple[int, Loaded], None, None]:
    recipe = predictor.recipe
    with naming(data.name), open_source(data.source) as files:

        def render(index: int) -> Loaded | str:
            case = data.manifest.cases[index]
            if missing := lacks(case, recipe):
                return f"{case.file}: it has no {missing}"
            try:
                return recipe.render(replace(request_for(files, case, recipe), is_new=True))
            except InputError as error:
                return str(error)

        with closing(in_parallel(render, indices, recipe.volumes)) as results:
            for index, loaded in zip(indices, results, strict=True):
                if isinstance(loaded, str):
                    refused.append(loaded)
                else:
                    yield index, loaded


@dataclass
class Scored:
    index: int
    label: int
    probabilities: np.ndarray
    slice_numbers: list[int]
    # Of the scans that the model got most wrong: the slice that misled it most, and its pixels.
    worst: tuple[int, np.ndarray] | None


def _predict(
    predictor: Predictor,
    manifest: Manifest,
    scans: Scans,
    labels: dict[str, int],
    total: int,
    progress: Progress,
) -> list[Scored]:
    scored: list[Scored] = []
    worst: list[tuple[float, int]] = []
    for index, loaded, probabilities in predictor.in_batches(scans):
        label = labels[manifest.cases[index].label]
        of_truth = probabilities[:, label]
        image = int(of_truth.argmin()), loaded.images[of_truth.argmin()].copy()
        scored.append(Scored(index, label, probabilities, loaded.slice_numbers or [0], image))
        heapq.heappush(worst, (-of_truth.mean(), len(scored) - 1))
        if len(worst) > WORST_KEPT:
            scored[heapq.heappop(worst)[1]].worst = None
        progress(len(scored), total)
    return scored


def _save(
    study: Study,
    name: str,
    predictor: Predictor,
    data: Manifest,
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
        "labels": np.repeat([each.label for each in scored], counts),
        "groups": np.repeat([groups[each.index] for each in scored], counts),
        "cases": np.repeat(np.arange(len(scored)), counts),
        "slice_numbers": np.concatenate([each.slice_numbers for each in scored]),
        "worst_rows": np.array([row for row, _ in worst], int),
        "worst_images": np.array([image for _, image in worst]),
    }
    record = Record(
        data_fingerprint=data.fingerprint,
        ledger_key=data.ledger_key,
        scored_at=datetime.now(UTC),
        latency_ms=predictor.latency_ms(),
        scans=[ScoredScan(file=c.file, patient=c.group, columns=c.extra) for c in cases],
        **facts,
    )
    # First, so that no score exists that the count does not know of.
    if record.split != "val":
        study.ledger.enter(record.ledger_key, study.model / WEIGHTS)
    Scoring.save(study.folder(name), record, arrays)
