"""A methods paragraph, the flow of cases and a manifest, from the recorded facts alone."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from nas_engine.core.wording import counted, plural, some
from nas_engine.data.manifest import SPLITS
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.preparing.store import Store
from nas_engine.evidence import import_account
from nas_engine.evidence.comparing import Effort
from nas_engine.evidence.overview import ScoredSet, in_sentence
from nas_engine.evidence.report.participants import SPLIT_NAMES
from nas_engine.evidence.results import Results
from nas_engine.evidence.scoring import FOLDS_VARIANCE_FACTOR
from nas_engine.evidence.study import Study
from nas_engine.evidence.thresholds import late_change
from nas_engine.evidence.units import SCAN
from nas_engine.evidence.withdrawals import is_test_split_in_disguise
from nas_engine.search.strategies import strategy_of
from nas_engine.search.weights import weights_notes
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.baselines import title

OPTIMISERS = {"muon": "Muon and AdamW", "adamw": "AdamW", "adam": "Adam", "sgd": "SGD"}
FLIPS = {"none": "", "horizontal": "horizontal flips", "both": "horizontal and vertical flips"}
VOLUME_FLIPS = {"none": "", "horizontal": "left-right flips", "both": "flips along every axis"}
CALIBRATIONS = {
    "softmax": "A temperature and class biases were",
    "sigmoid": "A temperature and a bias for each finding were",
    "identity": "A slope and an offset were",
}
LOSSES = {
    "classes": "cross-entropy",
    "multi-label": "binary cross-entropy over the findings that were known",
    "ordinal": "binary cross-entropy over the cumulative probabilities of the grades",
    "regression": "the Huber loss of the standardised number",
}


def flow(study: Study) -> list[dict[str, Any]]:
    """For each split, what was listed and what reached the network."""
    manifest, store, rows = study.manifest, Store(study.store), []
    task = manifest.task
    for name in SPLITS:
        split = store.split(name)
        cases = np.unique(split.cases)
        rows.append(
            {
                "name": SPLIT_NAMES[name],
                "listed": sum(case.split == name for case in manifest.cases),
                "scans": len(cases),
                "patients": len(np.unique(split.groups)),
                "images": len(split),
                "classes": Counter(
                    n for at in cases for n in task.names_in(manifest.cases[at].label)
                ),
            }
        )
    return rows


def methods(study: Study, results: list[Results], sets: list[ScoredSet]) -> str:
    evaluation = [*_folds(study, results), *_scorings(study, results, sets), *_statistics(study)]
    rivals = [*_baselines(study), *_simple_rivals(results)]
    return " ".join([*_data(study), *_training(study), *rivals, *evaluation])


def unscored_test_split(study: Study) -> str | None:
    """What to say of a model that has no results on its test split."""
    names = study.scorings()
    if "test" in names:
        return None
    if any(is_test_split_in_disguise(study, name) for name in names):
        return "The model's test split has been scored only in a scoring that is withdrawn."
    return "The model has not been scored on its test split."


def manifest(study: Study, results: list[Results], sets: list[ScoredSet]) -> dict[str, Any]:
    card, history = study.card, study.trials
    facts = {"title", "scored_at", "models_scored", "models_on_other_splits", "class_map"}
    of_card = {"versions", "hardware", "calibration", "volume_calibration", "decision"}
    return {
        "format_version": 1,
        "run": study.title,
        "preset": study.preset,
        "working_seconds": round(study.seconds, 1),
        "dataset": study.dataset,
        "data_fingerprint": card.data_fingerprint,
        "import_options": study.manifest.options.model_dump(mode="json"),
        "settings": study.settings.model_dump(mode="json"),
        "seeds": {
            "run": study.settings.seed,
            "served_trials": {each.trial: history[each.trial].spec.seed for each in card.members},
        },
        **card.model_dump(mode="json", include=of_card),
        "preprocessing": card.preprocessing.model_dump(mode="json"),
        "evaluations": [each.model_dump(mode="json", include=facts) for each in results],
        "withdrawn": [
            each.model_dump(mode="json", include={"title", "withdrawn"})
            for each in sets
            if each.withdrawn
        ],
        "threshold_changed_after_results": late_change(study) is not None,
    }


def _data(study: Study) -> Iterator[str]:
    data, recipe, splits = study.manifest, study.card.preprocessing, flow(study)
    scans = counted(sum(each["scans"] for each in splits), "volume" if recipe.volumes else "image")
    counts = ", ".join(f"{each['scans']:,} for {each['name'].lower()}" for each in splits)
    classes = f"{len(data.classes)} {plural(data.task.noun)} ({', '.join(data.classes)})"
    classes = {
        "multi-label": f"each labelled for {classes}",
        "regression": f"each with a value of {data.classes[0]}",
    }.get(data.target.task, f"in {classes}")
    if data.has_groups:
        patients = counted(sum(each["patients"] for each in splits), study.own_roster.unit)
        yield f"We used {scans} of {patients}, {classes}."
        yield f"The split ({counts}) kept each of them on one side."
    else:
        yield f"We used {scans} {classes}: {counts}. Patient ids were not available."
    yield from _exclusions(study, splits)
    crops = {
        "none": "",
        "mask": f"cropped to the mask with a {recipe.crop_margin:.0%} margin, ",
        "centre": "cropped to their centre, ",
        "box": "cropped to a fixed box, ",
    }
    chosen = {"all": "", "mask": " through the mask"}.get(recipe.slice_choice, " in a chosen range")
    what = f"The {recipe.slice_axis} slices{chosen}" if recipe.volumes else "Images"
    pixel = f" of {recipe.pixel_mm:.3g} mm" if recipe.pixel_mm else ""
    yield (
        f"{what}{f', in {recipe.units},' if recipe.units else ''} were {crops[recipe.crop]}"
        f"resampled to {recipe.height}×{recipe.width} pixels{pixel} and {_scaling(study)}."
    )
    if recipe.slices:
        thick = f" of {recipe.slice_mm:.3g} mm" if recipe.slice_mm else ""
        yield f"Each volume was resampled to {recipe.slices} slices{thick}, and given whole."
    if recipe.has_several_kinds:
        names = " and ".join(kind.name for kind in recipe.kinds)
        yield f"{names} were aligned by their position in the patient, as the input's channels."
    if relative := [kind.name for kind in recipe.kinds if kind.is_relative]:
        yield (
            f"Each {' and '.join(relative)} scan was first divided by the median of its voxels "
            "that are brighter than its mean."
        )


def _exclusions(study: Study, splits: list[dict[str, Any]]) -> Iterator[str]:
    skipped = Counter(
        import_account.reason_of(each) for each in import_account.skipped_scans(study.manifest)
    )
    if unfit := sum(each["listed"] - each["scans"] for each in splits):
        skipped["it lacked a mask, slice range or voxel size"] = unfit
    reasons = (f"{count:,} because {reason}" for reason, count in skipped.most_common())
    if skipped:
        yield f"{counted(skipped.total(), 'image file')} had been left out: {some(reasons, 6)}."


def _simple_rivals(results: list[Results]) -> Iterator[str]:
    if names := dict.fromkeys(row.name for each in results for row in each.simple_baselines):
        yield (
            f"Simple rivals ({'; '.join(names)}) were ridge-penalised linear models, fitted on the "
            "network's training and validation scans. Against two classes, a single measure was "
            "used as it is, in the direction that those scans showed."
        )


def _folds(study: Study, results: list[Results]) -> Iterator[str]:
    settings, found = study.settings, next((each for each in results if each.folds), None)
    if not found:
        return
    how = f"{settings.folds} stratified folds"
    if settings.fold_column:
        how = f"{settings.folds} folds, one for each value of {settings.fold_column}"
    again = f", drawn {settings.fold_repeats} times" * (settings.fold_repeats > 1)
    sealed = (
        "The given test split took no part" if study.manifest.test_is_given else "All took part"
    )
    yield (
        f"The search was cross-validated on {counted(found.patients, found.unit)} in {how}{again}. "
        f"{sealed}. Intensity scaling, search, selection, calibration and threshold were repeated "
        "inside each fold, with a validation split drawn from its training part. Only the size of "
        "the pixel grid, which depends on no label or intensity, was shared. Predictions were "
        "pooled over the folds, and their bootstrap variance was multiplied by "
        f"{FOLDS_VARIANCE_FACTOR:g}, since folds share training data."
    )


def _scaling(study: Study) -> str:
    net = study.card.members[0].architecture
    if not (net.published_weights and study.settings.pretrained_scaling) or net.scales_its_input:
        return "standardised with the training split's mean and standard deviation"
    own = "standardised with the pretrained network's own mean and standard deviation"
    if study.card.preprocessing.depth == "8-bit":
        return own
    return f"{own}, after one linear map of the training split's values to those of photographs"


def _training(study: Study) -> Iterator[str]:
    settings, card, history = study.settings, study.card, study.trials
    effort = Effort.of(study)
    tool = f"mednas {card.versions.get('mednas', '')}".strip()
    hardware = f" on {card.hardware[0]}" if card.hardware else ""
    cost = f"{study.seconds / 60:.1f} minutes{hardware}"
    if settings.model:
        name = study.origin or title(settings.model)
        yield f"We trained one fixed network, {name}, with {tool} for {cost}."
    else:
        measure = "AUC" if settings.select_by == "auc" else settings.select_by
        yield (
            f"The network was found by {strategy_of(settings).description} with {tool}, which "
            f"trained {counted(effort.candidates or 0, 'candidate')} and selected among them by "
            f"validation {measure}. Search and training took {cost} (seed {settings.seed})."
        )
        roots = [t.spec for t in history if t.spec.role.is_root and t.spec.fold is None]
        if pretrained := sum(bool(root.architecture.published_weights) for root in roots):
            yield f"Of its {counted(len(roots), 'start')}, {pretrained} had pretrained weights."
    yield f"The loss was {LOSSES[card.target.task]}."
    if weights_notes(settings):
        yield "No pretrained weights were available, so the search started from random ones."
    served = [history[member.trial].spec for member in card.members]
    recipes = [_recipe(spec.own_settings(settings), card.preprocessing) for spec in served]
    if len(set(recipes)) == 1:
        yield f"Training used {recipes[0]}."
    else:
        yield from (f"Network {n} was trained with {each}." for n, each in enumerate(recipes, 1))
    flips = f", averaged over {FLIPS[card.flips]}" if card.flips != "none" else ""
    whole = f"the mean of {len(served)} networks" if served[1:] else "a single network"
    size = f"The final model is {whole} ({card.summary()['parameters']:,} parameters){flips}"
    if card.preprocessing.slices:
        views = (_view(spec.architecture) for spec in served)
        yield f"The volume was read by {' and '.join(dict.fromkeys(views))}."
    if not any(spec.architecture.scales_its_input for spec in served):
        yield f"{size}, trained from {effort.start} for {counted(effort.epochs, 'epoch')}."
        yield from (f"Its weights were {credit}." for credit in card.credits)
        return
    yield f"{size}."
    for number, spec in enumerate(served, 1):
        net, epochs = spec.architecture, Effort.of(study, number - 1).epochs
        start = f"{net.credit}, under new layers" if net.credit else "random weights"
        yield (
            f"Network {number} started from {start}, took {'×'.join(map(str, net.sides))} "
            f"pixels and was trained for {counted(epochs, 'epoch')}."
        )
    yield "Each pretrained network rescales its input linearly to the range that it learnt on."


def _view(net: Architecture) -> str:
    if net.kind == "pooled":
        return "a 2D network with attention over the slices"
    part = f" over the middle {net.middle:.0%} of each side" if net.middle < 1 else ""
    return f"a 3D network{part}"


def _recipe(settings: Settings, preprocessing: Recipe) -> str:
    pixels, is_lit = settings.shift_pixels, preprocessing.is_lit
    shift = f"{settings.shift:.0%}" if pixels is None else f"{pixels} pixels"
    favoured = ", rare classes drawn more often (logit-adjusted loss)" if settings.balance else ""
    changes = [
        f"rotation up to {settings.rotation:g}°" if settings.rotation else "",
        f"shifts up to {shift}" if pixels or settings.shift else "",
        f"zoom up to {settings.zoom:.0%}" if settings.zoom else "",
        f"brightness up to {settings.brightness:.0%}" if is_lit and settings.brightness else "",
        f"tint up to {settings.tint:.0%}" if is_lit and settings.tint else "",
        (VOLUME_FLIPS if preprocessing.slices else FLIPS)[settings.flips],
    ]
    return (
        f"{OPTIMISERS[settings.optimiser]} with a {settings.schedule} schedule"
        f"{', upsampled classes' if settings.upsample else favoured} and these augmentations: "
        f"{', '.join(filter(None, changes)) or 'none'}"
    )


def _baselines(study: Study) -> Iterator[str]:
    if trained := [f"“{o.title}” for {Effort.of(o).in_words}" for o in study.others]:
        yield f"For comparison we trained {'; '.join(trained)}."
    asked = study.settings.baselines if study.settings.compare else ()
    finished = {other.settings.model for other in study.others}
    if missing := [title(name) for name in asked if name not in finished]:
        yield f"These baselines were planned, but did not finish: {', '.join(missing)}."


def _scorings(study: Study, results: list[Results], sets: list[ScoredSet]) -> Iterator[str]:
    if study.card.calibration:
        yield f"{CALIBRATIONS[study.card.task.link]} fitted on the validation split."
    yield study.card.rule
    if status := unscored_test_split(study):
        yield status
    scored = [each for each in results if each.models_scored and each.split != "cv"]
    for each in scored:
        elsewhere, size = each.models_on_other_splits, counted(each.scans, "scan")
        size += f" of {counted(each.patients, each.unit)}" * each.has_patient_ids
        size += f"; {len(each.left_out):,} more were left out" * bool(each.left_out)
        yield (
            f"The exported model was scored on the {in_sentence(each.title)} ({size}) on "
            f"{each.scored_at:%Y-%m-%d}; {counted(each.models_scored or 1, 'model')} in all had "
            "been scored on that data when this report was made"
            + (f", {elsewhere:,} of them on another split of its scans." if elsewhere else ".")
        )
    if scored:
        yield (
            "Models are counted by the scans that they were scored on, however those were named "
            "or split."
        )
    for listed in sets:
        if listed.withdrawn:
            yield f"It was also scored on the {in_sentence(listed.title)}."
            yield listed.withdrawn.sentence
    if disclosure := late_change(study):
        yield disclosure


def _statistics(study: Study) -> Iterator[str]:
    unit = study.own_roster.unit
    if study.card.preprocessing.volumes and not study.card.preprocessing.slices:
        again = "" if study.card.goes_by_slices else ", calibrated again on the validation volumes"
        yield f"A volume's probability is the mean over its slices{again}."
    if unit != SCAN:
        yield f"A {unit}'s probability is the mean over that {unit}'s scans."
    yield (
        "The 95% intervals are Jeffreys intervals at the effective sample size given by a "
        f"bootstrap of {plural(unit)} (for losses and errors, t intervals on a log scale; for the "
        "calibration slope and intercept, cluster-robust ones); differences "
        f"between models are paired by {unit}. No interval is adjusted for multiple comparisons, "
        "or covers variation between training runs."
    )
