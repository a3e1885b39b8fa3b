"""All that is known of a finished run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nas_engine.data.manifest import Manifest
from nas_engine.evidence.ledger import Ledger
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.scoring import CROSS_VALIDATION, Scoring, load_scoring
from nas_engine.search.trials import Trial
from nas_engine.serving.card import ModelCard
from nas_engine.settings.config import Settings
from nas_engine.tasks.decision import Rule

SCORINGS = "evaluations"
OWN_SCORINGS = {
    CROSS_VALIDATION: "Cross-validation",
    "test": "Test split",
    "val": "Validation split",
}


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
    # The sheet's columns that a person lets into results, with commas between.
    shared_columns: str | None
    # Its finished baselines and controls.
    others: Sequence["Study"] = ()
    # Where its network came from, if from an earlier search.
    origin: str = ""
    # The ledger's keys for other splits of its dataset, where those are known.
    other_keys: Sequence[str] = ()

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.load(self.model)

    @cached_property
    def trials(self) -> Sequence[Trial]:
        return self.history()

    def folder(self, scoring: str) -> Path:
        return self.model.with_name(SCORINGS) / scoring

    def scoring(self, name: str) -> Scoring:
        return load_scoring(self.folder(name))

    def scorings(self) -> list[str]:
        """The folds, the test split, other datasets from the oldest, then validation, by name."""
        names = {path.name for path in self.folder("").glob("[!.]*")}
        externals = sorted(names - {*OWN_SCORINGS}, key=lambda n: self.scoring(n).record.scored_at)
        return [name for name in (CROSS_VALIDATION, "test", *externals, "val") if name in names]

    def decision(self, name: str) -> Rule | None:
        """A later change of the served model's threshold does not reach the folds' models."""
        record = self.scoring(name).record
        return record.decision if record.folds else self.card.decision

    @cached_property
    def own_roster(self) -> Roster:
        return Roster.of(self.manifest, self.shared_columns)

    def roster(self, name: str) -> Roster:
        """Its own splits follow the present choice of columns, whenever they were scored."""
        record = self.scoring(name).record
        if record.split == "external":
            return record.roster
        return record.roster.updated_from(self.own_roster)

    def models_scored(self, name: str) -> int:
        """For the test split, on any scan of its dataset, so that a new split resets nothing."""
        if name == "test":
            keys = [self.manifest.ledger_key, *self.other_keys]
            count = self.ledger.count_sharing(keys, self.manifest.cases)
        else:
            record = self.scoring(name).record
            count = self.ledger.count_sharing([record.ledger_key, *record.earlier_keys])
        # A run folder may have moved to a machine whose ledger has never heard of it.
        return max(count, int(self.folder(name).exists()))
