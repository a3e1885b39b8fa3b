"""One model's predictions on one split or dataset, as they are kept. Metrics follow from these."""

from collections.abc import Hashable
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nas_engine.core.files import staged, write_text
from nas_engine.core.values import Value
from nas_engine.core.versions import Format
from nas_engine.evidence.import_account import LeftOut
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.upgrades import from_format_1
from nas_engine.tasks.calibration import Calibration
from nas_engine.tasks.decision import Rule
from nas_engine.tasks.predictions import Predictions

FORMAT = Format("an evaluation", [from_format_1, dict])  # format 2 lacks only folds and other tasks
RECORD, ARRAYS = "scoring.json", "predictions.npz"
Kind = Literal["val", "test", "cv", "external"]
CROSS_VALIDATION = "cv"
# Folds share most of their training patients, so their errors are not independent.
FOLDS_VARIANCE_FACTOR = 1.5


class Record(Value):
    format_version: int = FORMAT.version
    split: Kind
    dataset: str
    data_fingerprint: str
    ledger_key: str
    earlier_keys: list[str] = []  # under which the ledger may also have this dataset
    scored_at: datetime
    latency_ms: float
    volume_calibration: Calibration | None = None  # the model's
    class_map: dict[str, str] = {}
    # From the scans that were offered to those that were scored: a step, and how many it names.
    flow: list[tuple[str, int]]
    cautions: list[str] = []
    overlap: list[str] | None = None  # the scans left out for it; None where it cannot arise
    # Of another dataset: what became of its files, its import's findings, and each unscored scan.
    files: list[tuple[str, int]] = []
    findings: list[str] = []
    left_out: list[LeftOut] = []
    unfamiliar: int | None = None  # how many of the scored scans the model would have refused
    # Of a cross-validation: each fold's title, and the served model's first rule. That says which
    # class is the positive one, but each row has the cutoffs of its own fold's model.
    folds: list[str] = []
    decision: Rule | None = None
    roster: Roster


class Scoring:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = FORMAT.read(Record, folder / RECORD)
        # What has been worked out from it, by what else that depends on.
        self.derived: dict[Hashable, Any] = {}

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """Those of `Predictions`, `slice_numbers`, and `worst_rows` with `worst_images`.

        A cross-validation has a row for each scan and repeat, each row's `fold`, each fold's
        `repeat`, and for each fold the scans that it `trained` and validated on.
        """
        with np.load(self.folder / ARRAYS) as file:
            return dict(file)

    @cached_property
    def rows(self) -> Predictions:
        columns = {n: self.arrays[n] for n in ("probabilities", "labels", "groups", "cases")}
        return Predictions(
            **columns,
            volume_calibration=self.record.volume_calibration,
            cutoffs=self.arrays.get("cutoffs"),
            variance_factor=FOLDS_VARIANCE_FACTOR if self.record.folds else 1,
        )

    @cached_property
    def images(self) -> Predictions:
        """With the mean over a cross-validation's repeats."""
        return self.rows.scans() if self.record.folds else self.rows

    def update_roster(self, dataset: Roster) -> None:
        if (roster := self.record.roster.updated_from(dataset)) != self.record.roster:
            record = self.record.model_copy(update={"roster": roster})
            write_text(self.folder / RECORD, record.model_dump_json())

    @staticmethod
    def save(folder: Path, record: Record, arrays: dict[str, np.ndarray]) -> None:
        with staged(folder) as draft:
            draft.mkdir()
            (draft / RECORD).write_text(record.model_dump_json(), encoding="utf-8")
            np.savez(draft / ARRAYS, allow_pickle=False, **arrays)


def load_scoring(folder: Path) -> Scoring:
    """The same object until its record changes, so that what follows from it can be cached."""
    status = (folder / RECORD).stat()
    return _loaded(folder, status.st_mtime_ns, status.st_ino)


@lru_cache(maxsize=32)
def _loaded(folder: Path, *record_version: int) -> Scoring:
    return Scoring(folder)
