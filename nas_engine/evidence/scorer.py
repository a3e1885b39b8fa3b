"""Scoring a model on one of its own splits, or on another dataset."""

from typing import Literal

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.progress import Progress, no_progress
from nas_engine.data.preparing.store import Store
from nas_engine.evidence.external import roster_of, score_external
from nas_engine.evidence.predicting import predict, save, stored_scans
from nas_engine.evidence.study import Study
from nas_engine.evidence.targets import External, Target, scoring_name
from nas_engine.serving.predictor import Predictor


def score(study: Study, target: Target, progress: Progress = no_progress) -> None:
    """Once: predictions that exist are left as they are."""
    is_scored = study.folder(scoring_name(target)).exists()
    if not isinstance(target, External):
        if not is_scored and target != "cv":  # that one is made while its models exist
            _score_split(study, target, progress)
    elif is_scored:
        # The person may since have chosen other columns to share.
        study.scoring(target.scoring).update_roster(roster_of(target))
    else:
        score_external(study, target, progress)


def _score_split(study: Study, name: Literal["val", "test"], progress: Progress) -> None:
    manifest, predictor = study.manifest, Predictor(study.model)
    listed = sum(case.split == name for case in manifest.cases)
    count = len(np.unique(Store(study.store).split(name).cases))
    if not count:
        raise InputError(f"{study.dataset} has no {name} split to score on.")
    labels = {label: predictor.task.encode(label) for label in {c.label for c in manifest.cases}}
    scored = predict(predictor, manifest, stored_scans(study, name), labels, count, progress)
    flow = [("In the split", listed), ("Left out for lack of a mask or slices", listed - count)]
    facts = {
        "split": name,
        "dataset": study.dataset,
        "flow": flow,
        "ledger_key": manifest.ledger_key,
    }
    save(study, name, predictor, manifest, study.own_roster, scored, facts)
