"""An answer or a reason for every file of a folder or zip."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from nas_engine.core.errors import InputError
from nas_engine.core.parallel import in_parallel
from nas_engine.core.progress import Progress
from nas_engine.core.tables import as_csv
from nas_engine.data.preparing.framing import Loaded
from nas_engine.serving.contents import Contents
from nas_engine.serving.familiarity import Unfamiliar
from nas_engine.serving.loading import Input, load_item
from nas_engine.serving.predictor import Predictor
from nas_engine.serving.region import Region, Used, used_in_words


def predict_many(
    predictor: Predictor,
    contents: Contents,
    region: Region,
    progress: Progress,
    anyway: bool = False,
) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """The answers and the skipped files, by name.

    An answer has `file`, and either `error` or `used` and what `Predictor.predict` gives. A skipped
    file has `file` and `reason`. A mask that was used is in its scan's `used`.
    """
    scans = contents.scans
    answers: dict[str, dict[str, Any]] = {n: {"error": c} for n, c in contents.refused.items()}
    if not (scans or answers):
        raise InputError("it holds no scan.")

    recipe = predictor.recipe

    def load(own: Contents) -> Input | str:
        try:
            return load_item(recipe, own, own.scans[0], region)
        except InputError as error:
            return str(error)

    def readable(results: Iterable[Input | str]) -> Iterator[tuple[tuple[str, Used], Loaded]]:
        for done, (scan, sent) in enumerate(zip(scans, results, strict=True), 1):
            progress(done, len(scans))
            if isinstance(sent, str):
                answers[scan.name] = {"error": sent}
            else:
                yield (scan.name, sent.used), sent.loaded

    each_alone = list(map(contents.of_one, scans))
    with closing(in_parallel(load, each_alone, recipe.volumes, can_travel=True)) as results:
        for (name, used), loaded, each, is_odd in predictor.in_batches(readable(results)):
            try:
                answers[name] = predictor.answer(loaded, each, is_odd, anyway) | {"used": used}
            except Unfamiliar as refusal:
                answers[name] = {"error": str(refusal)}
    skipped = contents.skipped | dict(_unused_masks(contents, answers))
    return (
        [{"file": name, **answers[name]} for name in sorted(answers)],
        [{"file": name, "reason": skipped[name]} for name in sorted(skipped)],
    )


def answers_csv(classes: list[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """Of answers and skipped files. `classes` are those that have a probability."""

    def cells(row: Mapping[str, Any]) -> list[Any]:
        chances = [row.get("probabilities", {}).get(name, "") for name in classes]
        notes = f"skipped: {row['reason']}" if "reason" in row else "; ".join(row.get("notes", []))
        used = used_in_words(row.get("used") or Used())
        return [row["file"], row.get("label", ""), *chances, notes, row.get("error", ""), used]

    chances = [f"probability of {name}" for name in classes]
    return as_csv(["file", "label", *chances, "notes", "error", "used"], map(cells, rows))


def _unused_masks(
    contents: Contents, answers: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, str]]:
    for scan, masks in contents.masks.items():
        if "mask" not in answers[scan].get("used", {}):
            fate = "got no answer" if "error" in answers[scan] else "was answered without it"
            yield from ((mask.name, f"it is the mask of {scan}, which {fate}") for mask in masks)
