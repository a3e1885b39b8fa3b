"""Predicting with a model folder. No torch."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nas_engine import NOTICE
from nas_engine.api.arguments import AnyPath, as_path, existing
from nas_engine.core.errors import InputError
from nas_engine.core.progress import Progress
from nas_engine.core.tables import for_spreadsheets
from nas_engine.core.validation import validate
from nas_engine.core.wording import plural
from nas_engine.data.messages import naming
from nas_engine.serving.card import ModelCard
from nas_engine.serving.contents import holds_files, open_contents
from nas_engine.serving.familiarity import Unfamiliar
from nas_engine.serving.heat_map import explain
from nas_engine.serving.loading import Input, load_one, load_only_scan
from nas_engine.serving.many import answers_csv, predict_many
from nas_engine.serving.predictor import Predictor, load_predictor
from nas_engine.serving.region import Region, used_in_words

ANSWERS_SHOWN = 10
Numbers = Sequence[int] | str | None


class Answer(dict[str, Any]):
    """`file`, `label`, `probabilities`, `used`, `notes` and a volume's `slices`.

    For a scan that was refused, `file` and `error`.
    """

    def __repr__(self) -> str:
        if "error" in self:
            return f"{self['file']}: {self['error']}"
        chances = ", ".join(f"{name} {p:.1%}" for name, p in self["probabilities"].items())
        chances = chances and f" ({chances})"
        used = f", with {used_in_words(self['used'])}" if self["used"] else ""
        return "\n  ".join([f"{self['file']}: {self['label']}{chances}{used}", *self["notes"]])


class Answers(list[Answer]):
    def __init__(self, answers: Iterable[Answer] = ()) -> None:
        super().__init__(answers)
        # The files that needed no answer, such as a label sheet, each with `file` and `reason`.
        self.skipped: list[dict[str, str]] = []

    @property
    def refused(self) -> list[Answer]:
        return [answer for answer in self if "error" in answer]

    def __repr__(self) -> str:
        rest = ["..."] if len(self) > ANSWERS_SHOWN else []
        count = f"{len(self) - len(self.refused):,} answered, {len(self.refused):,} refused"
        count += f", {len(self.skipped):,} skipped" if self.skipped else ""
        return "\n".join([*map(repr, self[:ANSWERS_SHOWN]), *rest, count])


class Model:
    """A trained model. It follows its folder, so a new threshold applies at once."""

    def __init__(self, folder: AnyPath) -> None:
        self.folder = as_path(folder).absolute()
        load_predictor(self.folder)

    @property
    def card(self) -> ModelCard:
        """What `model.json` holds."""
        return load_predictor(self.folder).card

    @property
    def classes(self) -> list[str]:
        return list(self.card.classes)

    def predict(
        self,
        scan: AnyPath,
        *,
        mask: AnyPath | None = None,
        box: Numbers = None,
        slices: Numbers = None,
        structure: str | None = None,
        heat_map: AnyPath | None = None,
        anyway: bool = False,
    ) -> Answer:
        """The label and probabilities for one file or DICOM series.

        `box` is left, top, right and bottom in pixels. `slices` is the first and the last, counted
        from 1. `structure` chooses within an RTSTRUCT, SEG or .seg.nrrd mask.
        `heat_map` names a PNG file to write. A scan that is unlike the training scans is refused,
        unless `anyway` is set.
        """
        predictor = load_predictor(self.folder)
        sent = self._load(scan, mask, _region(box, slices, structure))
        answer = Answer(file=str(as_path(scan)), **sent.predicted_by(predictor, anyway))
        if heat_map:
            _, picture = explain(predictor, sent.loaded.images, answer["label"])
            as_path(heat_map).write_bytes(picture)
        return answer

    def prepare(
        self,
        scan: AnyPath,
        *,
        mask: AnyPath | None = None,
        box: Numbers = None,
        slices: Numbers = None,
        structure: str | None = None,
    ) -> np.ndarray:
        """What `model.onnx` takes for this scan: float32, images × channels × rows × columns.

        A whole scan is one image, with an axis of slices before the rows.
        """
        sent = self._load(scan, mask, _region(box, slices, structure))
        return self.card.preprocessing.normalise(sent.loaded.images)

    def predict_many(
        self,
        scans: AnyPath | Iterable[AnyPath],
        *,
        box: Numbers = None,
        slices: Numbers = None,
        structure: str | None = None,
        anyway: bool = False,
        quiet: bool = False,
    ) -> Answers:
        """An answer for each scan in a folder or zip, or in a list of files, folders and zips.

        A refused scan among them gets an `error`. A path that is given alone and cannot be read
        raises it. `box` and `slices` apply to every scan.
        """
        from nas_engine.api.watching import watching

        answers, region = Answers(), _region(box, slices, structure)
        with watching(quiet, "Predicting") as watcher:
            if isinstance(scans, str | PathLike):
                self._add_answers(answers, existing(scans), region, anyway, watcher.progress)
                return answers
            paths = list(map(existing, scans))
            for done, path in enumerate(paths, 1):
                try:
                    self._add_answers(answers, path, region, anyway, watcher.progress)
                except InputError as error:
                    cause = str(error).removeprefix(f"{path.name}: ")
                    answers.append(Answer(file=str(path), error=cause))
                watcher.progress(done, len(paths))
        return answers

    def write_csv(self, answers: Iterable[Answer], path: AnyPath) -> None:
        """A row for each answer, and a column for each class's probability."""
        as_path(path).write_bytes(
            for_spreadsheets(answers_csv(self.card.probability_names, answers))
        )

    def _load(self, scan: AnyPath, mask: AnyPath | None, region: Region) -> Input:
        path = existing(scan)
        return load_one(self.card.preprocessing, path, region, existing(mask) if mask else None)

    def _add_answers(
        self, answers: Answers, path: Path, region: Region, anyway: bool, progress: Progress
    ) -> None:
        predictor = load_predictor(self.folder)
        recipe = predictor.recipe
        with naming(path.name):
            is_file = not holds_files(path)

        def add(sent: Input) -> None:
            try:
                answers.append(Answer(file=str(path), **sent.predicted_by(predictor, anyway)))
            except Unfamiliar as refusal:
                answers.append(Answer(file=str(path), error=str(refusal)))

        if is_file:
            add(self._load(path, None, region))
            return
        with naming(path.name), open_contents(path, recipe) as contents:
            # Beside a mask that it needs, a scan goes by its own name and not by its folder's.
            is_named_by_file = recipe.uses_mask and contents.masks and not recipe.has_several_kinds
            if contents.is_one_scan and not is_named_by_file:
                add(load_only_scan(recipe, contents, region))
                return
            found, skipped = predict_many(
                Predictor(self.folder), contents, region, progress, anyway
            )
        answers += (Answer(each, file=f"{path}/{each['file']}") for each in found)
        answers.skipped += (each | {"file": f"{path}/{each['file']}"} for each in skipped)

    def __repr__(self) -> str:
        card, recipe = self.card, self.card.preprocessing
        lines = (
            f"Model {self.folder}: {card.summary()['parameters']:,} parameters",
            f"{plural(card.task.noun).capitalize()}: {', '.join(card.classes)}. {card.rule}",
            f"It is for {card.scan_kind}. {recipe.needs}".strip(),
            NOTICE,
        )
        return "\n".join(lines)


def load_model(folder: AnyPath) -> Model:
    """The model in a run's `model` folder, or in one downloaded from the server and unzipped."""
    return Model(folder)


def _region(box: Numbers, slices: Numbers, structure: str | None) -> Region:
    return validate(Region, {"box": box, "slices": slices, "structure": structure})
