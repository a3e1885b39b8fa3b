"""All that is known of a finished run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nas_engine.config import Settings
from nas_engine.data.manifest import Manifest
from nas_engine.evaluation.ledger import Ledger
from nas_engine.search.trials import Trial
from nas_engine.serving.card import ModelCard

SCORINGS = "evaluations"


@dataclass(frozen=True)
class Study:
    title: str
    preset: str
    settings: Settings
    seconds: float
    history: Callable[[], Sequence[Trial]]
    dataset: str
    manifest: Manifest
    store: Path
    model: Path
    ledger: Ledger
    # Its finished baselines and controls.
    others: Sequence["Study"] = ()
    # Where its network came from, if from an earlier search.
    origin: str = ""

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.load(self.model)

    def folder(self, scoring: str) -> Path:
        return self.model.with_name(SCORINGS) / scoring

    def scorings(self) -> list[str]:
        """Their names: the test split, other datasets, then validation."""
        names = {path.name for path in self.folder("").glob("[!.]*")}
        return sorted(names, key=lambda name: (name != "test", name))
