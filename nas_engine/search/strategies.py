"""The strategies by name, and the checks on a run's settings that depend on its strategy."""

from collections.abc import Mapping
from random import Random
from typing import Any

from nas_engine.core.validation import SettingError
from nas_engine.data.folds import sheet_column
from nas_engine.data.manifest import Manifest
from nas_engine.data.options import listed
from nas_engine.data.preparing.fitting import fit_framing, folds_of
from nas_engine.search.evolution import Evolution, RandomCells
from nas_engine.search.hill_climbing import HillClimbing, RandomMorphisms
from nas_engine.search.problem import Problem, Space, image_size
from nas_engine.search.race import Race, RandomStarts
from nas_engine.search.replay import Strategy
from nas_engine.search.starts import SIDES, fitting_cuts
from nas_engine.settings.config import Settings
from nas_engine.spaces.timm_catalogue import misspelling
from nas_engine.spaces.trunk_catalogue import TRUNKS

# Below this, a trunk would leave a map of one pixel.
LEAST_TRUNK_SIDE = 32
STRATEGIES: dict[str, Strategy] = {
    "race": Race(),
    "random-starts": RandomStarts(),
    "hill-climbing": HillClimbing(),
    "evolution": Evolution(),
    "random-morphisms": RandomMorphisms(),
    "random-cells": RandomCells(),
}


def strategy_of(settings: Settings) -> Strategy:
    chosen = STRATEGIES[settings.strategy]
    # Whole scans have two kinds of network to race, even with no weights.
    has_rivals = settings.trunks or settings.whole_scans
    return (
        STRATEGIES[chosen.without_weights] if chosen.without_weights and not has_rivals else chosen
    )


def settle(settings: Settings, summary: Mapping[str, Any]) -> Settings:
    """The settings as they run on this dataset, or a refusal if they cannot."""
    check_settings(settings)
    settings = settings.model_copy(update=_suited_to(settings, summary))
    trunks = _fitting_trunks(settings, summary)
    settings = settings.model_copy(update={"trunks": trunks, "pretrained": bool(trunks)})
    size = image_size(summary["native_size"], settings)
    settings = settings.model_copy(update={"image_size": size})
    if not settings.model:
        from_scratch = settings.model_copy(update={"trunks": ()})
        strategy_of(from_scratch).start(Space(settings, Problem.of(summary, settings)), Random(0))
    return settings


def settle_on(settings: Settings, manifest: Manifest) -> Settings:
    """As `settle`, with what only the scans' own geometry and the sheet's columns can tell."""
    settings = settle(settings, manifest.summary())
    framing = fit_framing(manifest, settings)
    for name in listed(settings.rival_columns):
        sheet_column(manifest, name)
    folds = len(folds_of(manifest, settings)) // settings.fold_repeats
    if settings.fold_column and settings.folds not in (None, folds):
        raise SettingError("folds", f"leave it empty: {settings.fold_column} makes {folds} folds.")
    return settings.model_copy(update={"scan_slices": framing.slices, "folds": folds or None})


def _suited_to(settings: Settings, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Turns off what does not apply to this data or task."""
    task = summary.get("task", "classes")
    by_slices = settings.score_slices or not STRATEGIES[settings.strategy].takes_whole_scans
    is_whole = settings.whole_scans is not False and summary.get("has_volumes") and not by_slices
    suited: dict[str, Any] = {"whole_scans": bool(is_whole)}
    if task in ("multi-label", "regression"):
        suited |= {"upsample": False, "balance": 0}
    if task == "regression":
        suited["select_by"] = "loss"
    if settings.model and settings.flips == "auto" and summary.get("has_volumes"):
        suited["flips"] = "none"  # no start will try them, and three kinds are no photograph
    return suited


def _fitting_trunks(settings: Settings, summary: Mapping[str, Any]) -> tuple[str, ...]:
    races = STRATEGIES[settings.strategy].without_weights and settings.model in (None, "start")
    if not (settings.pretrained and races):
        return ()
    space = Space(settings, Problem.of(summary, settings))
    if min(space.problem.input[1:]) < LEAST_TRUNK_SIDE:
        return ()
    return tuple(name for name in settings.trunks or TRUNKS if fitting_cuts(space, name, SIDES[0]))


def check_settings(settings: Settings) -> None:
    """Before the data is read. A misspelt baseline would fail only after the whole search."""
    has_end = settings.minutes or settings.trials or settings.model
    if not has_end and strategy_of(settings).trial_count(settings) is None:
        raise SettingError("minutes", "the search needs an end: give minutes or trials.")
    for name in set(settings.trunks or ()) - TRUNKS.keys():
        raise SettingError("trunks", f"{name!r} is not one of {', '.join(TRUNKS)}.")
    baselines = settings.baselines if settings.compare else ()
    named = {"model": (settings.model or "",), "baselines": baselines}
    for setting, names in named.items():
        for name in names:
            if name.startswith("timm:") and (problem := misspelling(name.removeprefix("timm:"))):
                raise SettingError(setting, problem)
