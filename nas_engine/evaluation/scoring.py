"""One model's predictions on one split or dataset, as they are kept. Metrics follow from these."""

from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from nas_engine.evaluation.predictions import Predictions
from nas_engine.files import staged
from nas_engine.spaces.values import Value
from nas_engine.versions import read_versioned

FORMAT_VERSION = 1
RECORD, ARRAYS = "scoring.json", "predictions.npz"
Kind = Literal["val", "test", "external"]


class ScoredScan(Value):
    file: str
    patient: str | None
    columns: dict[str, str]


class Record(Value):
    format_version: int = FORMAT_VERSION
    split: Kind
    dataset: str
    data_fingerprint: str
    ledger_key: str
    scored_at: datetime
    latency_ms: float
    class_map: dict[str, str] = {}
    # From the scans that were offered to those that were scored: a step, and how many it names.
    flow: list[tuple[str, int]]
    cautions: list[str] = []
    overlap: list[str] | None = None  # the scans left out for it; None where it cannot arise
    scans: list[ScoredScan]


class Scoring:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = read_versioned(Record, folder / RECORD, FORMAT_VERSION, "an evaluation")

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Those of `Predictions`, `slice_numbers`, and `worst_rows` with `worst_images`."""
        with np.load(self.folder / ARRAYS) as file:
            return dict(file)

    @cached_property
    def images(self) -> Predictions:
        return Predictions(
            *(self.arrays[n] for n in ("probabilities", "labels", "groups", "cases"))
        )

    @property
    def title(self) -> str:
        titles = {"val": "Validation split", "test": "Test split"}
        return titles.get(self.record.split) or f"External dataset {self.record.dataset}"

    @staticmethod
    def save(folder: Path, record: Record, arrays: dict[str, np.ndarray]) -> None:
        with staged(folder) as draft:
            draft.mkdir()
            (draft / RECORD).write_text(record.model_dump_json(), encoding="utf-8")
            np.savez(draft / ARRAYS, allow_pickle=False, **arrays)
