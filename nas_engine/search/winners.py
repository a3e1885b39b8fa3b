"""Which trials become the run's model, and how much repeats disagree."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from nas_engine.core.errors import InputError
from nas_engine.search.budget import fold_count
from nas_engine.search.strategies import strategy_of
from nas_engine.search.trials import Trial, ranked
from nas_engine.settings.config import Settings


def kept(settings: Settings, final: Trial, parent: Trial) -> Trial:
    """A final that was scaled up, and then stopped early, can be far worse than its parent."""
    if final.outcome and final.spec.inherits:
        return final
    return ranked([final, parent], settings.select_by)[0]


def of_search(history: Sequence[Trial], fold: int | None = None) -> list[Trial]:
    """Those of one fold, or else of the search for the served model."""
    return [trial for trial in history if trial.spec.fold == fold]


def finalists(settings: Settings, history: Sequence[Trial], fold: int | None = None) -> list[Trial]:
    """The networks that have had a final training, best first."""
    by_number = {trial.spec.number: trial for trial in history}
    finals = [
        trial if trial.spec.parent is None else kept(settings, trial, by_number[trial.spec.parent])
        for trial in of_search(history, fold)
        if trial.spec.role.is_finalist and trial.outcome
    ]
    return ranked(finals, settings.select_by)


def repeat_winners(settings: Settings, history: Sequence[Trial]) -> list[Trial]:
    """The best finalist of each repeat, best first."""
    winners: dict[int, Trial] = {}
    for trial in finalists(settings, history):
        winners.setdefault(trial.spec.repeat, trial)
    return list(winners.values())


def members(settings: Settings, history: Sequence[Trial], fold: int | None = None) -> list[Trial]:
    """The trials to export, best first. Without a finished final, the best candidate stands in."""
    stand_in = ranked(of_search(history, fold), settings.select_by)[:1]
    winners = finalists(settings, history, fold) or stand_in
    if not winners:
        reason = next((trial.error for trial in history if trial.error), "none had finished.")
        raise InputError(f"No network could be trained: {reason}")
    return strategy_of(settings).served(settings, winners) if settings.ensemble else winners[:1]


def has_every_fold(settings: Settings, history: Sequence[Trial]) -> bool:
    return all(finalists(settings, history, fold) for fold in range(fold_count(settings)))


def weights_needed(settings: Settings, history: Sequence[Trial]) -> set[int]:
    """The trials whose weights may yet be inherited or served, whatever the others turn out."""
    specs = [t.spec for t in history if t.pending or t.spec.role.is_root or t.spec.role.is_finalist]
    needed = {n for spec in specs for n in (spec.number, spec.parent) if n is not None}
    challenged = {spec.parent for spec in specs if spec.role.challenges_parent}
    needed |= {t.spec.number for t in history if t.spec.parent in challenged}
    later = [t for t in history if t.spec.role.is_candidate and not t.spec.role.is_root]
    for search in {(t.spec.fold, t.spec.repeat) for t in later}:
        own = [t for t in later if (t.spec.fold, t.spec.repeat) == search]
        needed |= {t.spec.number for t in ranked(own, settings.select_by)[: settings.finalists]}
    return needed


def shortfalls(settings: Settings, history: Sequence[Trial]) -> list[str]:
    """What a finished run's user should know about a time budget that was too small."""
    bred = any(trial.spec.role.is_candidate and trial.spec.parent is not None for trial in history)
    climbs = strategy_of(settings).breeds and not (
        settings.model or settings.trunks or settings.whole_scans
    )
    if bred or not (settings.minutes and climbs):
        return []
    return ["No offspring were tried before the search ended. Allow more time or fewer repeats."]


def fold_notes(settings: Settings, were_scored: bool) -> list[str]:
    if were_scored or not settings.folds:
        return []
    return ["Some fold got no final training, so there are no cross-validated results."]


def failure_notes(errors: Sequence[str], trials: int) -> list[str]:
    """A search that lost trials still ends with a model, so its user has to be told."""
    if not errors:
        return []
    [(commonest, _)] = Counter(errors).most_common(1)
    return [f"{len(errors)} of {trials} trials failed. The most common reason: {commonest}"]


def spreads(settings: Settings, history: Sequence[Trial]) -> dict[str, dict[str, Any]]:
    """Mean and standard deviation of validation scores, over repeats and over retrainings."""
    groups = {
        "repeats": repeat_winners(settings, history),
        "retrains": [trial for trial in history if trial.spec.role.has_own_split and trial.outcome],
    }
    return {name: _spread(trials) for name, trials in groups.items() if len(trials) > 1}


def _spread(trials: list[Trial]) -> dict[str, Any]:
    spread: dict[str, Any] = {"trials": sorted(trial.spec.number for trial in trials)}
    for name in trials[0].result.val.model_dump():
        values = [getattr(trial.result.val, name) for trial in trials]
        defined = None not in values
        spread[f"val_{name}"] = {"mean": fmean(values), "sd": stdev(values)} if defined else None
    return spread
