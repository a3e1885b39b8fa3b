"""From what a user asks for to a finished run."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

from nas_engine.api.arguments import AnyPath, as_path, existing
from nas_engine.api.datasets import LocalOptions, read_data
from nas_engine.api.runs import Run
from nas_engine.api.watching import watching
from nas_engine.core.errors import DeviceFailed, InputError
from nas_engine.core.validation import refuse_unknown, validate
from nas_engine.core.wording import in_words
from nas_engine.data.manifest import Manifest
from nas_engine.data.preparing.fitting import images_per_scan
from nas_engine.evidence.advice import USUAL_FOLDS, why_folds
from nas_engine.runs.folder import Busy, RunFolder, RunRecord
from nas_engine.runs.local import LocalRun
from nas_engine.runs.result import update_result
from nas_engine.search.estimate import estimate_seconds
from nas_engine.search.problem import Problem
from nas_engine.search.strategies import check_settings, settle_on
from nas_engine.settings.config import Settings
from nas_engine.settings.presets import changed, resolve


@dataclass(frozen=True)
class Launch:
    data: Path
    preset: str
    # With no import step of its own, a local run takes settings and import options together.
    values: dict[str, Any]
    options: LocalOptions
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
    ) -> "Launch":
        """A typo is refused here, before the data is read."""
        if like:
            original = RunFolder(as_path(like)).load()
            preset, values = preset or original.preset, changed(original.overrides, values)
        refuse_unknown(values, Settings, LocalOptions)
        importing = {k: v for k, v in values.items() if k in LocalOptions.model_fields}
        overrides = {k: v for k, v in values.items() if k not in importing}
        options, preset = validate(LocalOptions, importing), preset or "auto"
        check_settings(resolve(preset, overrides))
        return cls(existing(data), preset, values, options, overrides, quiet)

    def read(self) -> Manifest:
        return read_data(self.data, self.options, self.quiet)

    def describe(self, manifest: Manifest) -> RunRecord:
        summary = manifest.summary()
        settings = settle_on(resolve(self.preset, self.overrides), manifest)
        return RunRecord(
            preset=self.preset,
            overrides=self.values,
            settings=settings,
            problem=Problem.of(summary, settings, images_per_scan(manifest, settings)),
            dataset=self.data.resolve().name,
            data_fingerprint=manifest.fingerprint,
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
        stamp = self.options.stamp(self.data)
        begun = folder.load() if folder.manifest.exists() else None
        is_known = begun is not None and begun.data_stamp == stamp
        # A large manifest takes seconds to load, and repeating a finished run needs none.
        manifest = cache(folder.load_manifest if is_known else self.read)
        if test and not any(case.split == "test" for case in manifest().cases):
            raise InputError(f"{self.data} has no test split to score.")
        record = begun if begun and is_known and self._repeats(begun) else self.describe(manifest())
        if not self.quiet:
            self.estimate(record)
        with folder.locked(), watching(self.quiet, stop_request=folder.stop_request) as watcher:
            if not (is_known or record.settings.folds) and (reason := why_folds(manifest())):
                watcher.say(f"{reason} For that, set folds={USUAL_FOLDS}.")
            folder.open(record)
            if not is_known:
                manifest().save(folder.manifest)
            folder.save(folder.load().model_copy(update={"data_stamp": stamp}))
            run = LocalRun(folder, watcher, device)
            run.source = self.data
            _complete(run, began)
        if test or record.settings.folds or "test" in folder.read_result():
            from nas_engine.api.evaluations import score

            study = run.study()
            if test:
                score(study, "test", self.quiet)
            update_result(folder, study)
        finished = Run(out, self.quiet)
        if "cross_validation" in finished.result:
            finished.report()
        return finished

    def _repeats(self, begun: RunRecord) -> bool:
        """Whether it asks again for a run that has its model, and so has nothing left to settle."""
        return begun.exported and (begun.preset, begun.overrides) == (self.preset, self.values)


def _complete(run: LocalRun, began: float) -> None:
    try:
        run.complete(began)
    except DeviceFailed as error:
        raise DeviceFailed(
            f"{error} The run is paused. To go on, start it again as before, in a new process, "
            "or name another device, such as cpu."
        ) from error
    run.folder.stop_request.unlink(missing_ok=True)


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
                _complete(LocalRun(folder, watcher), monotonic())
        except Busy:
            folder.stop_request.touch()
            watcher.say(f"The run will now stop and write its model to {folder.model}.")
            return None
    return Run(out, quiet)
