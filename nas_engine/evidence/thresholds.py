"""Changing the threshold that a model answers by, and the record of changes that came late."""

from datetime import UTC, datetime
from pathlib import Path

from nas_engine.core.errors import InputError
from nas_engine.core.files import write_text
from nas_engine.core.values import Value
from nas_engine.core.versions import Format
from nas_engine.evidence.study import Study
from nas_engine.serving.card import ModelCard
from nas_engine.tasks.decision import Rule

FORMAT = Format("an evaluation")
CHANGED_LATE = "The threshold was changed after test or external results had been seen."


class LateChange(Value):
    """The first change after results were seen. No later change or reset removes it."""

    format_version: int = FORMAT.version
    at: datetime
    rule_before: str


def set_threshold(
    study: Study, label: str | None, sensitivity: float | None, specificity: float | None = None
) -> ModelCard:
    """From the validation scans alone. With no class and no target, the default is back."""
    card, images = study.card, study.scoring("val").images
    decision = _chosen(study, label, sensitivity=sensitivity, specificity=specificity)
    is_late = late_change(study) is not None
    if _rule(decision) != _rule(card.decision) and set(study.scorings()) - {"val", "cv"}:
        is_late = True
        if not _record(study).exists():
            change = LateChange(at=datetime.now(UTC), rule_before=card.rule)
            write_text(_record(study), change.model_dump_json())
    # The card carries the mark too, since a model folder travels without its run.
    decision = decision and decision.model_copy(update={"chosen_after_test": is_late})
    val = card.task.scores(images if card.goes_by_slices else images.scans(), decision)
    card = card.model_copy(update={"decision": decision, "val": val})
    card.save(study.model)
    return card


def late_change(study: Study) -> str | None:
    """The disclosure, if the threshold was ever changed after results had been seen."""
    if (file := _record(study)).exists():
        change = FORMAT.read(LateChange, file)
        return f"{CHANGED_LATE} Until {change.at:%Y-%m-%d} the rule was: {change.rule_before}"
    return CHANGED_LATE if study.card.decision and study.card.decision.chosen_after_test else None


def _chosen(study: Study, label: str | None, **targets: float | None) -> Rule | None:
    card, scans = study.card, study.scoring("val").images.scans()
    given = {name: target for name, target in targets.items() if target is not None}
    if not (given or label):
        return card.task.default_decision(scans)
    if len(given) > 1:
        raise InputError("Give either a sensitivity or a specificity: one threshold sets both.")
    for name in (name for name, target in given.items() if not 0 < target <= 1):
        raise InputError(f"The {name} must be above 0 and at most 1: give 95% as 0.95.")
    return card.task.chosen_decision(scans, card.decision, label, **given)


def _rule(decision: Rule | None) -> tuple[object, ...]:
    return (getattr(decision, "positive", None), *decision.cutoffs) if decision else ()


def _record(study: Study) -> Path:
    """Beside the validation scoring, which every threshold is set from and backups keep."""
    return study.folder("val") / "late-threshold.json"
