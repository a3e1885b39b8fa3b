"""Keeping what each fold's model said of its held-out patients."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from nas_engine.data.folds import Fold
from nas_engine.data.manifest import Manifest
from nas_engine.evidence.ledger import key_of, open_ledger
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.scoring import Record, Scoring
from nas_engine.serving.card import WEIGHTS
from nas_engine.serving.predictor import Predictor
from nas_engine.tasks.predictions import Predictions


def save_folds(
    folder: Path,
    model: Path,
    manifest: Manifest,
    dataset: str,
    answered: Sequence[tuple[Fold, Predictions]],
) -> None:
    """`model` is the served one, under which the ledger counts this scoring."""
    folds, parts = zip(*answered, strict=True)
    places, cases = np.unique(np.concatenate([part.cases for part in parts]), return_inverse=True)
    columns = ["probabilities", "labels", "groups"] + ["cutoffs"] * (parts[0].cutoffs is not None)
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in columns} | {
        "cases": cases,
        "fold": np.repeat(np.arange(len(folds)), list(map(len, parts))),
        "repeat": np.array([fold.repeat for fold in folds]),
        "trained": np.array([np.isin(places, [*fold.train, *fold.val]) for fold in folds]),
        "worst_rows": np.empty(0, int),
        "worst_images": np.empty(0),
        "slice_numbers": np.zeros(len(cases), int),
    }
    scored, predictor = [manifest.cases[at] for at in places], Predictor(model)
    sealed = sum(case.split == "test" for case in manifest.cases) * manifest.test_is_given
    record = Record(
        split="cv",
        dataset=dataset,
        data_fingerprint=manifest.fingerprint,
        ledger_key=key_of(scored),
        scored_at=datetime.now(UTC),
        latency_ms=predictor.latency_ms(),
        flow=[
            ("In the dataset", len(manifest.cases)),
            ("Sealed in the test split", sealed),
            ("Left out for lack of a mask or slices", len(manifest.cases) - sealed - len(scored)),
        ],
        folds=[fold.title for fold in folds],
        decision=predictor.card.decision,
        roster=Roster.of(manifest, None).narrowed_to([case.file for case in scored]),
    )
    open_ledger().enter(record.ledger_key, scored, model / WEIGHTS)
    Scoring.save(folder, record, arrays)
