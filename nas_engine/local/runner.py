"""The loop over `plan` and `run_trial`, from the first trial to the exported model."""

from dataclasses import replace
from time import monotonic

from nas_engine.errors import InputError
from nas_engine.local.folder import RunFolder
from nas_engine.local.watcher import Watcher
from nas_engine.search.planning import plan
from nas_engine.search.trials import Epoch, Trial
from nas_engine.serving.export import export_model
from nas_engine.training.device import Device
from nas_engine.training.monitor import Monitor
from nas_engine.training.trial import run_trial


class Runner(Monitor):
    def __init__(self, folder: RunFolder, device: Device, watcher: Watcher, began: float) -> None:
        """`began` is when this sitting's work started, on the monotonic clock."""
        self.folder, self.device, self.watcher = folder, device, watcher
        self.record = folder.load()
        self.history = folder.history()
        self._zero = began - self.record.seconds

    def run(self) -> None:
        if self.record.exported:
            return
        settings, workspace = self.record.settings, self.folder.workspace
        while trial := self._next_trial():
            self._keep(self._train(trial))
            workspace.prune(settings, self.history)
        export_model(settings, self.history, workspace, self.folder.model)
        self.record.exported = True
        self._save_time()
        workspace.clear()

    def wrap_up(self) -> bool:
        return self.watcher.stop_requested()

    def epoch_done(self, epoch: Epoch) -> None:
        self._save_time()
        self.watcher.epoch_done(epoch)

    def _next_trial(self) -> Trial | None:
        if not self.wrap_up():
            record = self.record
            for spec in plan(record.settings, record.problem, self.history, self._elapsed()):
                self._keep(Trial(spec))
        return next((trial for trial in self.history if trial.pending), None)

    def _train(self, trial: Trial) -> Trial:
        # One that was interrupted has a checkpoint, whose best epoch is worth keeping.
        if self.wrap_up() and not self.folder.workspace.checkpoint(trial.spec.number).exists():
            return replace(trial, status="cancelled")
        self.watcher.trial_begins(trial.spec)
        settings, workspace = self.record.settings, self.folder.workspace
        try:
            outcome = run_trial(trial.spec, settings, workspace, self.device, self, self._elapsed())
            trial = replace(trial, status="done", outcome=outcome)
        except InputError as error:
            trial = replace(trial, status="failed", error=str(error))
        self.watcher.trial_ends(trial)
        return trial

    def _keep(self, trial: Trial) -> None:
        self.folder.save_trial(trial)
        self.history[trial.spec.number : trial.spec.number + 1] = [trial]

    def _elapsed(self) -> float:
        return monotonic() - self._zero

    def _save_time(self) -> None:
        self.record.seconds = self._elapsed()
        self.folder.save(self.record)
