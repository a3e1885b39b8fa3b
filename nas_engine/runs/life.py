"""A run's life: prepare, plan and train, export, compare.

A subclass says where the run is kept and who does its work: files and this process, or the
server's rows and its workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nas_engine.core.files import Fence, staged
from nas_engine.core.progress import Progress
from nas_engine.data.manifest import Manifest
from nas_engine.data.preparing.fitting import folds_of
from nas_engine.data.preparing.store import prepare
from nas_engine.evidence.cross_validation import save_folds
from nas_engine.evidence.ledger import open_ledger
from nas_engine.evidence.scoring import CROSS_VALIDATION
from nas_engine.evidence.study import SCORINGS, Study
from nas_engine.search.comparisons import comparisons
from nas_engine.search.planning import plan
from nas_engine.search.problem import Problem
from nas_engine.search.trials import Outcome, Trial, TrialSpec
from nas_engine.search.winners import has_every_fold
from nas_engine.search.workspace import Workspace
from nas_engine.serving.card import ModelCard
from nas_engine.settings.config import Settings
from nas_engine.training.monitor import Monitor

if TYPE_CHECKING:
    from nas_engine.training.device import Device

# These leave the search as it is, so they can be added to a finished run.
AFTERWARDS = ("compare", "baselines", "baseline_epochs", "baseline_repeats")


class Life(ABC):
    title: str
    preset: str
    settings: Settings
    problem: Problem
    workspace: Workspace
    seconds: float  # of work so far
    is_stopping: bool

    def advance(self) -> None:
        """Start whatever is due. Calling it again is harmless."""
        if not self.is_prepared():
            self.start_preparing()
        elif not self.is_exported():
            history, new = self.history(), []
            if not self.is_stopping:
                new = plan(self.settings, self.problem, history, self.seconds)
            history = [*history, *map(Trial, new)]
            if any(trial.pending for trial in history):
                self.start_trials(new, history)
            else:
                self.start_exporting()
        else:
            self.conclude()
            begun = self.comparisons()
            for name, settings in comparisons(self.settings, self.history(), self.seconds).items():
                if name in begun or not self.is_stopping:
                    self.start_comparison(name, settings)

    def prepare(self, source: Path, progress: Progress, fence: Fence = nullcontext) -> None:
        if not (store := self.workspace.store).exists():
            # Another worker may finish the same store first, and a run may then be using it.
            with staged(store, fence, replace=False) as draft:
                prepare(source, self.manifest(), self.settings, draft, progress)

    def train(self, spec: TrialSpec, device: "Device", monitor: Monitor) -> Outcome:
        from nas_engine.training.trial import run_trial  # torch takes seconds to import

        fold = None if spec.fold is None else folds_of(self.manifest(), self.settings)[spec.fold]
        return run_trial(spec, self.settings, self.workspace, device, monitor, self.seconds, fold)

    def export(self, fence: Fence = nullcontext) -> ModelCard:
        from nas_engine.training.export import export_model

        with staged(self.model, fence) as draft:
            card = export_model(self.settings, self.history(), self.workspace, draft)
            self._cross_validate(draft)
            return card

    def _cross_validate(self, model: Path) -> None:
        """While the folds' weights exist. A run that was stopped early may lack some."""
        from nas_engine.training.export import held_out

        settings, history = self.settings, self.history()
        if not (settings.folds and has_every_fold(settings, history)):
            return
        folds = folds_of(self.manifest(), settings)
        answered = [(fold, held_out(settings, history, self.workspace, fold)) for fold in folds]
        folder = self.model.with_name(SCORINGS) / CROSS_VALIDATION
        save_folds(folder, model, self.manifest(), self.dataset_facts()["dataset"], answered)

    def study(self) -> Study:
        """All that is known of it once it has finished, with its finished comparisons."""
        shared = {"manifest": self.manifest(), "ledger": open_ledger(), **self.dataset_facts()}

        def of(run: Life, others: list[Study]) -> Study:
            own = {name: getattr(run, name) for name in ("title", "preset", "settings", "seconds")}
            own |= {"store": run.workspace.store, "model": run.model, "history": run.history}
            return Study(others=others, **own, **shared)

        return of(self, [of(run, []) for run in self.comparisons().values() if run.is_exported()])

    @property
    @abstractmethod
    def model(self) -> Path: ...

    @abstractmethod
    def manifest(self) -> Manifest: ...

    @abstractmethod
    def dataset_facts(self) -> dict[str, Any]:
        """The fields of `Study` that its comparisons share, such as `dataset`."""

    @abstractmethod
    def history(self) -> Sequence[Trial]: ...

    @abstractmethod
    def comparisons(self) -> Mapping[str, "Life"]:
        """The baselines and controls that have begun, by name."""

    @abstractmethod
    def is_prepared(self) -> bool: ...

    @abstractmethod
    def is_exported(self) -> bool: ...

    @abstractmethod
    def start_preparing(self) -> None: ...

    @abstractmethod
    def start_trials(self, new: list[TrialSpec], history: list[Trial]) -> None:
        """Keep the new ones, with which `history` ends, and see that those pending get trained."""

    @abstractmethod
    def start_exporting(self) -> None: ...

    @abstractmethod
    def conclude(self) -> None:
        """Its model is there."""

    @abstractmethod
    def start_comparison(self, name: str, settings: Settings) -> None:
        """Begin it, or let it go on if it has begun."""
