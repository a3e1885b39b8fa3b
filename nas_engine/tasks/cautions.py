"""What a reader of these results must not miss, in plain words."""

from collections.abc import Iterator

from nas_engine.core.wording import plural, some
from nas_engine.tasks.levels import Level
from nas_engine.tasks.metrics import FEW_IN_A_CLASS

HIDDEN_BY = 0.2
# What guessing gives.
CHANCE = {"auc": ("AUC", 0.5), "r2": ("R²", 0.0)}


def cautions(level: Level, unit: str) -> Iterator[str]:
    """`unit` is what the level counts: patient, lesion, or scan where there are no ids."""
    present = [each for each in level.classes if each.count]
    if few := sorted((c for c in present if c.patients < FEW_IN_A_CLASS), key=lambda c: c.patients):
        counts = some(f"{each.patients} of “{each.name}”" for each in few)
        yield (
            f"Too few {plural(unit)} for a firm conclusion: only {counts}. One {unit} more or less "
            f"found moves the sensitivity for “{few[0].name}” by {100 / few[0].count:.0f} points. "
            "Quote the intervals, not the single figures."
        )
    elif not level.classes and level.count < FEW_IN_A_CLASS:
        yield f"Too few {plural(unit)} for a firm conclusion: only {level.count}."
    for metric, (title, guessed) in CHANCE.items():
        if (found := level.metrics.get(metric)) and found.low <= guessed:
            yield (
                f"These results do not show that the model is better than chance: its {title} "
                f"could be anywhere from {found.low:.2f} to {found.high:.2f}, and guessing gives "
                f"{guessed:.2f}."
            )
    if accuracy := level.metrics.get("accuracy"):
        weak = [
            f"{found.value:.0%} for “{each.name}”"
            for each in present
            if (found := each.metrics["sensitivity"])
            and found.value < max(accuracy.value - HIDDEN_BY, 0.5)
        ]
        if weak:
            yield f"The accuracy of {accuracy.value:.0%} hides a sensitivity of {some(weak)}."
    if absent := [f"“{each.name}”" for each in level.classes if not each.count]:
        yield f"No {unit} here is {some(absent)}, so nothing is shown about finding that."
