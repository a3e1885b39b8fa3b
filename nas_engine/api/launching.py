"""From what a user asks for to a finished run."""

from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from nas_engine.api.arguments import AnyPath, as_path, existing
from nas_engine.api.datasets import read_data
from nas_engine.api.runs import Run
from nas_engine.api.watching import watching
from nas_engine.config import Settings
from nas_engine.data.manifest import Manifest
from nas_engine.data.options import ImportOptions
from nas_engine.durations import in_words
from nas_engine.errors import InputError
from nas_engine.home import open_ledger
from nas_engine.local.evidence import study_of, update_result
from nas_engine.local.experiment import complete, describe, prepare_once
from nas_engine.local.folder import Busy, RunFolder, RunRecord
from nas_engine.presets import changed, resolve
from nas_engine.search.estimate import estimate_seconds
from nas_engine.search.problem import check_networks
from nas_engine.validation import refuse_unknown, validate


@dataclass(frozen=True)
class Request:
    data: Path
    preset: str
    # With no import step of its own, a local run takes settings and import options together.
    values: dict[str, Any]
    options: ImportOptions
    overrides: dict[str, Any]
    quiet: bool

    @classmethod
    def of(
        cls,
        data: AnyPath,
        preset: str | None,
        like: AnyPath | None,
        values: dict[str, Any],
        quiet: bool,
    ) -> "Request":
        """A typo is refused here, before the data is read."""
        if like:
            original = RunFolder(as_path(like)).load()
            preset, values = preset or original.preset, changed(original.overrides, values)
        refuse_unknown(values, Settings, ImportOptions)
        importing = {k: v for k, v in values.items() if k in ImportOptions.model_fields}
        overrides = {k: v for k, v in values.items() if k not in importing}
        options, preset = validate(ImportOptions, importing), preset or "auto"
        check_networks(resolve(preset, overrides))
        return cls(existing(data), preset, values, options, overrides, quiet)

    def read(self) -> Manifest:
        return read_data(self.data, self.options, self.quiet)

    def describe(self, manifest: Manifest) -> RunRecord:
        return describe(manifest, self.preset, self.overrides).model_copy(
            update={"overrides": self.values, "dataset": self.data.resolve().name}
        )

    def estimate(self, record: RunRecord) -> float:
        seconds = estimate_seconds(record.settings, record.problem)
        basis = "" if record.settings.minutes else " on two CPU cores"
        with watching(self.quiet) as watcher:
            watcher.say(f"This run will take about {in_words(seconds)}{basis}.")
        return seconds

    def carry_out(self, out: Path, began: float, test: bool, device: str | None) -> Run:
        folder = RunFolder(out)
        folder.check_usable()
        manifest = self.read()
        if test and not any(case.split == "test" for case in manifest.cases):
            raise InputError(f"{self.data} has no test split to score.")
        record = self.describe(manifest)
        if not self.quiet:
            self.estimate(record)
        with folder.locked(), watching(self.quiet, stop_request=folder.stop_request) as watcher:
            folder.open(record)
            prepare_once(folder, self.data, manifest, watcher)
            result = complete(folder, watcher, began, device)
        if test or "test" in result:
            from nas_engine.api.evaluations import score

            study = study_of(folder, open_ledger())
            if test:
                score(study, "test", self.quiet)
            update_result(folder, study)
        return Run(out, self.quiet)


def stop(out: Path, quiet: bool) -> Run | None:
    folder = RunFolder(out)
    folder.load()
    with watching(quiet, stop_request=folder.stop_request) as watcher:
        try:
            with folder.locked():
                if not folder.has_progress():
                    raise InputError(
                        f"{out}: no trial has trained yet, so there is nothing to keep."
                    )
                folder.stop_request.touch()
                complete(folder, watcher, monotonic())
        except Busy:
            folder.stop_request.touch()
            watcher.say(f"The run will now stop and write its model to {folder.model}.")
            return None
    return Run(out, quiet)
