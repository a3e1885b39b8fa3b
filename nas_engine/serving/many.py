"""Predictions for every scan in a folder or zip. One that cannot be read gets its reason."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from nas_engine.data.discovery import Item, discover
from nas_engine.data.framing import Loaded, Request
from nas_engine.data.labels.folders import pair_masks
from nas_engine.data.medmnist import Arrays
from nas_engine.data.messages import naming
from nas_engine.data.parallel import in_parallel
from nas_engine.data.reading import ScanFiles, holds_many
from nas_engine.data.recipe import Recipe
from nas_engine.data.sources import Source, is_zip, open_source
from nas_engine.errors import InputError
from nas_engine.progress import Progress, no_progress
from nas_engine.serving.predictor import Predictor
from nas_engine.tables import as_csv


def is_collection(path: Path, recipe: Recipe) -> bool:
    """Whether this is for `predict_many`: several scans, or one beside the mask that it needs."""
    if holds_many(path):
        return True
    if not recipe.needs or not (path.is_dir() or is_zip(path)):
        return False
    with open_source(path) as source:
        _, masks, _ = _contents(source, recipe)
    return any(masks.values())


def predict_many(
    predictor: Predictor, path: Path, progress: Progress = no_progress
) -> list[dict[str, Any]]:
    """By name, each with `file`, and either `error` or what `Predictor.predict` gives."""
    with open_source(path) as source:
        scans, masks, refused = _contents(source, predictor.recipe)
        if not scans:
            raise InputError("it holds no scan." + "".join(f" {n}: {c}." for n, c in refused[:1]))
        answers = [{"file": name, "error": cause} for name, cause in refused]

        def render(item: Item) -> Loaded | str:
            try:
                return _render(predictor.recipe, source, item, masks.get(item.name, []))
            except InputError as error:
                return str(error).removeprefix(f"{item.name}: ")

        def readable(results: Iterable[Loaded | str]) -> Iterator[tuple[str, Loaded]]:
            for done, (item, loaded) in enumerate(zip(scans, results, strict=True), 1):
                progress(done, len(scans))
                if isinstance(loaded, str):
                    answers.append({"file": item.name, "error": loaded})
                else:
                    yield item.name, loaded

        with closing(in_parallel(render, scans, predictor.recipe.volumes)) as results:
            for name, loaded, each in predictor.in_batches(readable(results)):
                answers.append({"file": name, **predictor.answer(loaded, each)})
    return sorted(answers, key=lambda answer: answer["file"])


def answers_csv(classes: list[str], answers: Iterable[Mapping[str, Any]]) -> str:
    def row(answer: Mapping[str, Any]) -> list[Any]:
        chances = [answer.get("probabilities", {}).get(name, "") for name in classes]
        notes = "; ".join(answer.get("notes", []))
        return [answer["file"], answer.get("label", ""), *chances, notes, answer.get("error", "")]

    header = ["file", "label", *(f"probability of {name}" for name in classes), "notes", "error"]
    return as_csv(header, map(row, answers))


def _contents(
    source: Source, recipe: Recipe
) -> tuple[list[Item], dict[str, list[Item]], list[tuple[str, str]]]:
    if isinstance(source, Arrays):
        return [Item(name) for name, _, _ in source.labelled()], {}, []
    listing = source.listing()
    found = discover(source, listing.names, stack_dicom=recipe.volumes)
    return found.scans, pair_masks(found.scans, found.masks), listing.refused + found.refused


def _render(recipe: Recipe, source: Source, scan: Item, masks: list[Item]) -> Loaded:
    with naming(scan.name):
        recipe.check_given(has_mask=bool(masks))
        if recipe.uses_mask and len(masks) > 1:
            raise InputError(f"it has {len(masks)} masks; give one")
    mask, mask_name = (ScanFiles(source, masks[0].files), masks[0].name) if masks else (None, "")
    return recipe.render(
        Request(ScanFiles(source, scan.files), scan.name, mask, mask_name, is_new=True)
    )
