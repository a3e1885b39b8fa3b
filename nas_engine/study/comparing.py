"""The model beside its baselines and controls, on the same patients."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from nas_engine.evaluation.intervals import Estimate, difference
from nas_engine.evaluation.levels import Measurer
from nas_engine.evaluation.scoring import RECORD, Scoring
from nas_engine.serving.card import GRAPH
from nas_engine.spaces.baselines import reference_sizes
from nas_engine.spaces.values import Value
from nas_engine.study.study import Study

Verdict = Literal["better", "worse", "inconclusive"]


class Compared(Value):
    """A network that was not trained, or not scored here, has only its size."""

    title: str
    parameters: int
    multiply_adds: int
    file_bytes: int | None = None
    latency_ms: float | None = None
    auc: Estimate | None = None
    # This model's AUC less that network's.
    difference: Estimate | None = None
    verdict: Verdict | None = None
    sentence: str | None = None


def load_scoring(folder: Path) -> Scoring:
    return _loaded(folder, (folder / RECORD).stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _loaded(folder: Path, written: int) -> Scoring:
    return Scoring(folder)


def compare(study: Study, name: str) -> Iterator[Compared]:
    own, card = load_scoring(study.folder(name)), study.card
    yield _row("This model", study, own)
    for other in study.others:
        theirs = load_scoring(other.folder(name)) if other.folder(name).exists() else None
        row = _row(other.title, other, theirs)
        yield row.model_copy(update=_paired(other.title, own, theirs)) if theirs else row
    input = card.members[0].architecture.input
    for title, size in reference_sizes(input, len(card.classes), study.settings).items():
        if all(other.title != title for other in study.others):
            yield Compared(
                title=title, parameters=size.parameters, multiply_adds=size.multiply_adds
            )


def _row(title: str, study: Study, scoring: Scoring | None) -> Compared:
    sizes = study.card.summary()
    return Compared(
        title=title,
        parameters=sizes["parameters"],
        multiply_adds=sizes["multiply_adds"],
        file_bytes=(study.model / GRAPH).stat().st_size,
        latency_ms=scoring.record.latency_ms if scoring else None,
        auc=_auc(scoring)[0] if scoring else None,
    )


@lru_cache(maxsize=32)
def _auc(scoring: Scoring) -> tuple[Estimate | None, np.ndarray]:
    """Over patients. The same patients are drawn alike for every model, which pairs them."""
    rows = scoring.images.patients()
    measurer = Measurer(rows, [""] * rows.probabilities.shape[1], None)
    auc = measurer.ranking()["auc"]
    return auc, measurer.resampled_ranking[0] if auc else np.empty(0)


def _paired(title: str, own: Scoring, theirs: Scoring) -> dict[str, object]:
    (first, of_first), (second, of_second) = _auc(own), _auc(theirs)
    if not (first and second and own.record.scans == theirs.record.scans):
        return {}
    gap = difference(first, second, np.array([of_first, of_second]))
    verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "inconclusive"
    opening = f"This model is {verdict} than"
    if verdict == "inconclusive":
        opening = "It is inconclusive whether this model is better or worse than"
    sentence = (
        f"{opening} “{title}”: its AUC differs by {gap.value:+.3f} "
        f"(95% interval {gap.low:+.3f} to {gap.high:+.3f})."
    )
    return {"difference": gap, "verdict": verdict, "sentence": sentence}
