"""A trial: one training of one network, as it is planned and as it turns out."""

from dataclasses import dataclass
from typing import Any

from pydantic import model_validator

from nas_engine.core.values import Value
from nas_engine.search.stages import STAGES, Stage
from nas_engine.search.upgrades import outcome_from_earlier
from nas_engine.settings.config import Flips, Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.morphisms import Morphism
from nas_engine.tasks.metrics import OWN_SCORES, Scores


class Training(Value):
    """It ends at `epochs` or after `seconds`, and its schedule follows whichever comes first."""

    epochs: int | None
    seconds: float | None
    rate: float
    restart: int | None = None
    fraction: float = 1
    # In place of the setting `auto`, once the search has found which flips the labels allow.
    flips: Flips | None = None
    # The settings in which it differs from its run. Its input size is its architecture's.
    recipe: dict[str, Any] = {}


class Proposal(Value):
    stage: str  # one of STAGES
    architecture: Architecture
    training: Training
    parent: int | None = None
    generation: int = 0
    changes: tuple[str, ...] = ()
    # With `inherits`, training starts from the parent's weights, carried through `morphisms`.
    inherits: bool = False
    morphisms: tuple[Morphism, ...] = ()


class TrialSpec(Proposal):
    number: int
    repeat: int
    seed: int
    # The run's working time when this was planned, so that decisions by time replay alike.
    planned_at: float
    # In a cross-validation, whose search it belongs to. None is the search for the served model.
    fold: int | None = None

    @property
    def role(self) -> Stage:
        return STAGES[self.stage]

    def own_settings(self, settings: Settings) -> Settings:
        flips, rotation = self.flips(settings), settings.rotation
        if rotation is None:
            # What may be turned upside down has no upright either.
            turns_freely = self.architecture.scales_its_input or self.architecture.slices
            rotation = 180 if flips == "both" and turns_freely else 20
        own = {"flips": flips, "rotation": rotation} | self.architecture.recipe(settings)
        return settings.model_copy(update=own | self.training.recipe)

    def changed_settings(self) -> dict[str, Any]:
        """Those that give a run of this network alone the recipe that the search found for it."""
        rate = "trunk_rate" if self.architecture.scales_its_input else "final_rate"
        return {rate if n == "final_rate" else n: v for n, v in self.training.recipe.items()}

    def flips(self, settings: Settings) -> Flips:
        """Where no start has tried them, `auto` flips only photographs: sides matter in scans."""
        if settings.flips != "auto":
            return settings.flips
        return self.training.flips or ("both" if self.architecture.input.channels == 3 else "none")


class Epoch(Value):
    number: int
    train_loss: float
    val: Scores


class Outcome(Value):
    val: Scores
    initial_loss: float
    parameters: int
    multiply_adds: int
    epochs: int
    kept_epoch: int
    train_images: int
    train_seconds: float
    seconds: float
    epoch_images: int
    val_patients: int | None = None  # whom `val` rests on; earlier releases did not record it
    hardware: str | None = None
    # Of a start that was trained without flips: those that its predictions survive.
    flips: Flips | None = None
    # Of a start on whole scans: the share of a usual scan's contrast that a close-up would show.
    in_close_up: float | None = None

    _upgraded = model_validator(mode="before")(outcome_from_earlier)


@dataclass(frozen=True)
class Trial:
    spec: TrialSpec
    status: str = "queued"
    outcome: Outcome | None = None
    error: str = ""

    @property
    def pending(self) -> bool:
        return self.status not in ("done", "failed", "cancelled")

    @property
    def result(self) -> Outcome:
        assert self.outcome, "only a trial that is done has a result"
        return self.outcome

    def record(self) -> dict[str, Any]:
        """The trial as `result.json` and the API give it."""
        shown = ("number", "stage", "fold", "repeat", "generation", "parent")
        outcome = self.outcome.model_dump() if self.outcome else dict.fromkeys(Outcome.model_fields)
        scores = outcome.pop("val") or dict.fromkeys(
            n for n in Scores.model_fields if n not in OWN_SCORES
        )
        return {
            **{name: getattr(self.spec, name) for name in shown},
            "status": self.status,
            "error": self.error,
            "changes": list(self.spec.changes),
            **{f"val_{name}": value for name, value in scores.items()},
            **outcome,
        }


def ranked(trials: list[Trial], select_by: str) -> list[Trial]:
    """The trials that are done, best first; among equals, the earlier in the list."""
    done = [trial for trial in trials if trial.outcome]
    return sorted(done, key=lambda trial: trial.result.val.rank(select_by))
