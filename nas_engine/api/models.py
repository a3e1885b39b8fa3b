"""Predicting with a model folder. No torch."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

from nas_engine import NOTICE
from nas_engine.api.arguments import AnyPath, as_path, existing
from nas_engine.data.messages import naming
from nas_engine.serving.card import ModelCard
from nas_engine.serving.heat_map import explain
from nas_engine.serving.many import answers_csv, is_collection, predict_many
from nas_engine.serving.predictor import Predictor, load_predictor
from nas_engine.serving.region import Region
from nas_engine.tables import for_spreadsheets
from nas_engine.validation import validate

ANSWERS_SHOWN = 10


class Answer(dict[str, Any]):
    """`file`, `label`, `probabilities`, `notes` and a volume's `slices`; or `file` and `error`."""

    def __repr__(self) -> str:
        if "error" in self:
            return f"{self['file']}: {self['error']}"
        chances = ", ".join(f"{name} {p:.1%}" for name, p in self["probabilities"].items())
        return "\n  ".join([f"{self['file']}: {self['label']} ({chances})", *self["notes"]])


class Answers(list[Answer]):
    @property
    def refused(self) -> list[Answer]:
        return [answer for answer in self if "error" in answer]

    def __repr__(self) -> str:
        rest = ["..."] if len(self) > ANSWERS_SHOWN else []
        count = f"{len(self) - len(self.refused):,} answered, {len(self.refused):,} refused"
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
        box: Sequence[int] | str | None = None,
        slices: Sequence[int] | str | None = None,
        heat_map: AnyPath | None = None,
    ) -> Answer:
        """The label and probabilities for one file or DICOM series.

        `box` is left, top, right and bottom in pixels. `slices` is the first and the last, counted
        from 1. `heat_map` names a PNG file to write.
        """
        predictor = load_predictor(self.folder)
        path, region = existing(scan), validate(Region, {"box": box, "slices": slices})
        loaded = predictor.recipe.load(path, existing(mask) if mask else None, **dict(region))
        answer = Answer(file=str(path), **predictor.predict(loaded))
        if heat_map:
            as_path(heat_map).write_bytes(explain(predictor, loaded.images, answer["label"])[1])
        return answer

    def predict_many(self, scans: AnyPath | Iterable[AnyPath], *, quiet: bool = False) -> Answers:
        """An answer for each scan in a folder or zip, or in a list of files, folders and zips.

        A refused scan inside a folder or zip gets an `error`. One that you name raises it.
        """
        from nas_engine.api.watching import watching

        answers, recipe = Answers(), self.card.preprocessing
        paths = list(map(existing, [scans] if isinstance(scans, str | PathLike) else scans))
        with watching(quiet, "Predicting") as watcher:
            for done, path in enumerate(paths, 1):
                with naming(path.name):
                    if is_collection(path, recipe):
                        found = predict_many(Predictor(self.folder), path, watcher.progress)
                        answers += (Answer(each, file=f"{path}/{each['file']}") for each in found)
                        continue
                answers.append(self.predict(path))
                watcher.progress(done, len(paths))
        return answers

    def write_csv(self, answers: Iterable[Answer], path: AnyPath) -> None:
        """A row for each answer, and a column for each class's probability."""
        as_path(path).write_bytes(for_spreadsheets(answers_csv(self.classes, answers)))

    def __repr__(self) -> str:
        card, recipe = self.card, self.card.preprocessing
        lines = (
            f"Model {self.folder}: {card.summary()['parameters']:,} parameters",
            f"Classes: {', '.join(card.classes)}. {card.rule}",
            f"It takes {'volumes' if recipe.volumes else '2D pictures'}. {recipe.needs}".strip(),
            NOTICE,
        )
        return "\n".join(lines)


def load_model(folder: AnyPath) -> Model:
    """The model in a run's `model` folder, or in one downloaded from the server and unzipped."""
    return Model(folder)
