"""`model.json`: all that is known of a model, apart from its weights."""

from pathlib import Path
from typing import Any

from nas_engine import NOTICE
from nas_engine.core.errors import InputError
from nas_engine.core.files import write_text
from nas_engine.core.values import Value
from nas_engine.core.versions import Format, Stored
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.serving.familiarity import Familiar
from nas_engine.settings.config import Flips
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.values import VIEWS
from nas_engine.tasks.calibration import Calibration
from nas_engine.tasks.decision import Rule
from nas_engine.tasks.metrics import Scores, in_sentence
from nas_engine.tasks.registry import task_for
from nas_engine.tasks.target import Target
from nas_engine.tasks.task import Task


def _from_format_2(stored: Stored) -> Stored:
    stored["preprocessing"]["reader_version"] = 1
    return stored


# Format 1 only lacks calibration, a threshold and flips, which a model may still do without.
# Format 3 likewise lacks other tasks, whole scans and what is familiar.
FORMAT = Format("a model folder", [dict, _from_format_2, dict])
CARD, GRAPH, WEIGHTS = "model.json", "model.onnx", "model.safetensors"
README = "README.md"

# With any other step of preprocessing, only mednas's reader is sure to give training's pixels.
PILLOW_CAN_DO = {"height", "width", "channels", "takes_grey", "mean", "std", "reader_version"}
MODALITY_OF_UNITS = {"SUV": "PET", "HU": "CT"}


class Member(Value):
    """One network. A model with several gives the mean of their probabilities."""

    trial: int
    architecture: Architecture
    parameters: int
    multiply_adds: int


class ModelCard(Value):
    format_version: int = FORMAT.version
    notice: str = NOTICE
    classes: list[str]  # one name for each output
    target: Target = Target()
    preprocessing: Recipe
    members: list[Member]
    # The model gives the mean over these flips of its input.
    flips: Flips = "none"
    # Applied inside the graph, to that mean.
    calibration: Calibration | None = None
    # Applied outside the graph, to the mean over a volume's slices.
    volume_calibration: Calibration | None = None
    decision: Rule | None = None
    familiar: Familiar | None = None
    data_fingerprint: str
    hardware: list[str] = []
    versions: dict[str, str] = {}
    val: Scores

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        if (folder / "model" / CARD).is_file():
            raise InputError(f"{folder} is a run. Did you mean {folder / 'model'}?")
        if folder.suffix == ".zip":
            raise InputError(f"{folder}: unzip it, and give the folder.")
        return FORMAT.read(cls, folder / CARD)

    def save(self, folder: Path) -> None:
        write_text(folder / README, self.readme())
        write_text(folder / CARD, self.model_dump_json(indent=1))

    @property
    def task(self) -> Task[Any]:
        return task_for(self.classes, self.target)

    @property
    def probability_names(self) -> list[str]:
        return [] if self.task.link == "identity" else self.classes

    @property
    def goes_by_slices(self) -> bool:
        """A volume model of format 1 or 2, whose calibration and `val` are those of its slices."""
        recipe = self.preprocessing
        return recipe.volumes and not (recipe.slices or self.volume_calibration)

    @property
    def rule(self) -> str:
        return self.task.rule(self.decision)

    @property
    def credits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (m.architecture.credit for m in self.members))))

    @property
    def scan_kind(self) -> str:
        """Such as "PET volumes in SUV", or "8-bit colour 2D pictures"."""
        recipe = self.preprocessing
        shape = "volumes" if recipe.volumes else "2D pictures"
        if recipe.has_several_kinds:
            names = (kind.name + f" in {kind.units}" * bool(kind.units) for kind in recipe.kinds)
            return f"volumes of {' with '.join(names)}"
        if recipe.units:
            return f"{MODALITY_OF_UNITS.get(recipe.units, '')} {shape} in {recipe.units}".strip()
        colour = "grey" if recipe.channels == 1 else "colour" + " or grey" * recipe.takes_grey
        if recipe.depth == "measured":
            return f"{colour} {shape}, in the training scans' units, which their files did not name"
        return f"{recipe.depth} {colour} {shape}"

    def readme(self) -> str:
        """The model card for people."""
        from nas_engine.core.templates import render

        recipe = self.preprocessing
        plain = recipe.model_dump(exclude_defaults=True).keys() <= PILLOW_CAN_DO
        facts = {"card": self, "recipe": recipe, "summary": self.summary(), "plain": plain}
        facts["in_sentence"] = in_sentence
        return render(__package__, "model_card.md", **facts)

    def summary(self) -> dict[str, Any]:
        return {
            "trial": self.members[0].trial,
            "members": [member.trial for member in self.members],
            "parameters": sum(member.parameters for member in self.members),
            "multiply_adds": len(VIEWS[self.flips]) * sum(m.multiply_adds for m in self.members),
            **{f"val_{name}": value for name, value in self.val.model_dump().items()},
        }
