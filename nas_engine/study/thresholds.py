"""Changing the threshold that a model answers by."""

from nas_engine.data.messages import some
from nas_engine.errors import InputError
from nas_engine.evaluation.decision import decide, default_decision, for_sensitivity
from nas_engine.evaluation.metrics import score
from nas_engine.evaluation.scoring import Scoring
from nas_engine.serving.card import ModelCard
from nas_engine.study.study import Study


def set_threshold(study: Study, label: str | None, sensitivity: float | None) -> ModelCard:
    """From the validation scans alone. Without a sensitivity, the default comes back."""
    card, images = study.card, Scoring(study.folder("val")).images
    scans = images.scans()
    decision = default_decision(card.classes, scans.labels)
    if sensitivity is not None:
        if not 0 < sensitivity <= 1:
            raise InputError("The sensitivity must be above 0 and at most 1: give 95% as 0.95.")
        positive = _class_number(card, label) if label or not decision else decision.positive
        decision = for_sensitivity(scans.probabilities, scans.labels, positive, sensitivity)
    if decision and decision != card.decision:
        decision = decision.model_copy(update={"chosen_after_test": study.scorings() != ["val"]})
    val = score(images.labels, images.probabilities, decide(images.probabilities, decision))
    card = card.model_copy(update={"decision": decision, "val": val})
    card.save(study.model)
    return card


def _class_number(card: ModelCard, label: str | None) -> int:
    for same in (str, str.casefold):
        if label and same(label) in (names := list(map(same, card.classes))):
            return names.index(same(label))
    raise InputError(f"Name the class to find: one of {some(card.classes, 20)}.")
