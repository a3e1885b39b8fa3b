"""Every set that a model has been scored on, side by side, so that none is quoted alone."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from nas_engine.core.wording import some
from nas_engine.evidence.judging import Headline, judged
from nas_engine.evidence.scoring import Kind, Record
from nas_engine.evidence.study import OWN_SCORINGS, Study
from nas_engine.evidence.withdrawals import Withdrawal, withdrawal_of
from nas_engine.tasks import metrics
from nas_engine.tasks.intervals import difference

# A fall this large is worth a caution even where few patients leave it in doubt.
LARGE_DROP = 0.1


class ScoredSet(Headline):
    name: str
    split: Kind
    title: str
    unit: str
    patients: int
    # Of an external dataset on which the model does worse than on its own data.
    drop: str | None
    withdrawn: Withdrawal | None


def overview(study: Study, names: Collection[str] | None = None) -> list[ScoredSet]:
    return [scored_set(study, n) for n in study.scorings() if names is None or n in names]


def scored_set(study: Study, name: str) -> ScoredSet:
    scoring, withdrawn = study.scoring(name), withdrawal_of(study, name)
    title = title_of(study, name)
    is_external = scoring.record.split == "external"
    return ScoredSet(
        name=name,
        split=scoring.record.split,
        title=title,
        unit=study.roster(name).unit,
        patients=scoring.images.patient_count,
        **judged(study, name).headline,
        drop=_drop(study, name, title) if is_external and not withdrawn else None,
        withdrawn=withdrawn,
    )


def title_of(study: Study, name: str) -> str:
    """No two are alike: the class map tells scorings apart, or else a number by their age."""
    if name in OWN_SCORINGS:
        return OWN_SCORINGS[name]
    names = study.scorings()
    externals = [each for each in names[: names.index(name) + 1] if each not in OWN_SCORINGS]
    titles = [_external_title(study.scoring(each).record) for each in externals]
    number = Counter(titles)[titles[-1]]
    return titles[-1] if number == 1 else f"{titles[-1]}, scoring {number}"


def _external_title(record: Record) -> str:
    mapped = [
        f"{theirs} → {ours or 'left out'}"
        for theirs, ours in record.class_map.items()
        if theirs.casefold() != ours.casefold()
    ]
    return f"External dataset {record.dataset}" + (f" ({some(mapped, 4)})" if mapped else "")


def _drop(study: Study, external: str, title: str) -> str | None:
    """AUC can hold at another site while the threshold fails there, so both are looked at."""
    reference = next((name for name in OWN_SCORINGS if study.folder(name).exists()), None)
    if reference is None:
        return None
    at_home, away = (judged(study, name).headline for name in (reference, external))
    for metric, own in at_home.items():
        if not (own and (other := away[metric])):
            continue
        is_error = metric in metrics.LOWER_IS_BETTER
        higher, lower = (other, own) if is_error else (own, other)
        # The patients differ, so there are no shared resamples to pair them by.
        gap = difference(higher, lower, np.empty((2, 0)))
        if gap.low > 0 or gap.value >= LARGE_DROP * (study.card.target.spread if is_error else 1):
            certainty = "clearly worse" if gap.low > 0 else "worse, though perhaps by chance,"
            moves, change = ("rises", "rise") if is_error else ("falls", "drop")
            return (
                f"The model does {certainty} on the {in_sentence(title)}: its "
                f"{metrics.in_sentence(metric)} {moves} from {own.value:.3f} on the "
                f"{in_sentence(OWN_SCORINGS[reference])} to {other.value:.3f} (a {change} of "
                f"{gap.value:.3f}, 95% interval {gap.low:.3f} to {gap.high:.3f}). "
                "Quote both figures."
            )
    return None


def in_sentence(title: str) -> str:
    return title[0].lower() + title[1:]
