"""Named sets of settings, and how they combine with a user's own."""

from collections.abc import Mapping
from typing import Any

from nas_engine.core.validation import SettingError, validate
from nas_engine.settings.config import Settings

# Parts of `auto` that neither paper has.
_AS_IN_THE_PAPERS = {
    **{"start_convolutions": 1, "start_stride": 1, "average_flips": False},
    **{"pretrained": False, "brightness": 0, "tint": 0, "balance": 0, "whole_scans": False},
}
PRESETS: dict[str, dict[str, Any]] = {
    "auto": {"minutes": 10},
    "paper-skin": {
        **_AS_IN_THE_PAPERS,
        "strategy": "hill-climbing",
        "image_size": 224,
        "crop": "mask",
        "upsample": True,
        "rotation": 180,
        "zoom": 0.1,
        "flips": "both",
        "start_filters": 128,
        "start_growth": 1,
        "start_pools": 5,
        "head": "flatten",
        "optimiser": "sgd",
        "schedule": "cosine",
        "batch_size": 8,
        "weight_decay": 5e-4,
        "search_fraction": 1 / 3,
        "start_epochs": 60,
        "start_rate": 0.01,
        "start_restart": 10,
        "iterations": 15,
        "offspring": 5,
        "morphisms": 2,
        "search_epochs": 8,
        "search_rate": 0.005,
        "select_by": "loss",
        "max_parameters": 10_000_000,
        "finalists": 1,
        "final_share": 0.45,
        "final_epochs": 200,
        "final_rate": 0.005,
        "final_restart": 25,
        "repeats": 4,
        "ensemble": True,
        "baselines": ("vgg8", "vgg11", "vgg16", "vgg16-imagenet"),
    },
    "paper-pet": {
        **_AS_IN_THE_PAPERS,
        "image_size": (77, 104),
        "crop": "centre",
        "strategy": "evolution",
        "copies": 10,
        "rotation": 10,
        "shift_pixels": 10,
        "zoom": 0,
        "flips": "none",
        "cell_filters": 4,
        "cell_nodes": 2,
        "normal_cells": 1,
        "reductions": 2,
        "population": 100,
        "steps": 900,
        "sample": 1,
        "parallel": 1,
        "optimiser": "adam",
        "schedule": "constant",
        "batch_size": 32,
        "weight_decay": 0,
        "search_epochs": 25,
        "search_rate": 1e-3,
        "select_by": "accuracy",
        "score_slices": True,
        "max_parameters": None,
        "finalists": 5,
        "final_share": 0.45,
        "final_epochs": 175,
        "final_rate": 1e-3,
        "repeats": 5,
        "ensemble": False,
        "retrains": 5,
        "baselines": ("caclassnet",),
        "baseline_repeats": 5,
    },
}
PRESET_TITLES = {
    "auto": "Automatic: fits a search into your time",
    "paper-skin": "The skin paper: hill climbing, as published",
    "paper-pet": "The PET paper: aging evolution, as published",
}


def resolve(preset: str, overrides: Mapping[str, Any]) -> Settings:
    """The preset, then the recipe that suits a fixed network, then the user's own values."""
    if preset not in PRESETS:
        raise SettingError("preset", f"{preset!r} is not one of {', '.join(PRESETS)}.")
    values = dict(PRESETS[preset])
    own = validate(Settings, overrides)
    if own.trials or own.model:
        values.pop("minutes", None)
    if own.size == "accurate":
        values["max_parameters"] = None
    if own.model:
        values |= fixed_recipe(own.model, validate(Settings, {**values, **overrides}))
    settings = validate(Settings, {**values, **overrides})
    _check_together(settings)
    return settings


def changed(overrides: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A clone's own values. A new budget replaces the old one, whichever kind that was."""
    budgets = {"minutes", "trials"}
    dropped = budgets if budgets & changes.keys() else set()
    return {name: value for name, value in overrides.items() if name not in dropped} | dict(changes)


def fixed_recipe(model: str, settings: Settings) -> dict[str, Any]:
    """How to train one network. Its input and augmentation stay the search's."""
    once = {"repeats": 1, "ensemble": False, "retrains": 0, "compare": False}
    if model == "start":
        return once
    # Deep stacks without batch norm collapse at the usual rate.
    fragile = model == "vgg16-imagenet" or (model.startswith("vgg") and not settings.vgg_batch_norm)
    return once | {
        "select_by": "loss",
        "optimiser": "adamw",
        "schedule": "one-cycle",
        "batch_size": 32,
        "momentum": 0.9,
        "weight_decay": 0.05,
        "final_rate": 1e-4 if fragile else 1e-3,
        "final_restart": None,
        "final_epochs": settings.baseline_epochs,
        "repeats": settings.baseline_repeats,
    }


def _check_together(settings: Settings) -> None:
    if settings.minutes and settings.trials:
        raise SettingError("trials", "give either minutes or trials, not both.")
    if settings.trials and settings.trials < settings.repeats:
        raise SettingError("trials", f"it must be at least repeats, which is {settings.repeats}.")
    if not settings.minutes and settings.final_epochs is None:
        raise SettingError("final_epochs", "it can be empty only when minutes is set.")
    if not settings.operation_mutation + settings.state_mutation + settings.identity_mutation:
        raise SettingError("operation_mutation", "at least one mutation needs a chance above 0.")
    if settings.fold_repeats > 1 and (settings.fold_column or not settings.folds):
        raise SettingError("fold_repeats", "it applies to folds that are drawn at random.")
    if settings.model and settings.compare:
        raise SettingError("compare", "it applies to a search, not to a fixed network.")
