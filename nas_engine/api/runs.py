"""A finished run. Methods import late, since scoring needs libraries that are slow to load."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nas_engine.api.arguments import AnyPath, Values, as_path, existing, merged
from nas_engine.api.text import run_lines
from nas_engine.core.errors import InputError
from nas_engine.core.files import write_text
from nas_engine.core.validation import validate
from nas_engine.evidence import withdrawals
from nas_engine.evidence.study import Study
from nas_engine.evidence.targets import Target, scoring_name
from nas_engine.runs.folder import finished_folder
from nas_engine.runs.local import LocalRun
from nas_engine.runs.result import update_result

if TYPE_CHECKING:
    from nas_engine.api.evaluations import Evaluation, Scorings
    from nas_engine.api.models import Model


class Run:
    """A finished search or training. All of it lives in the folder `path`."""

    def __init__(self, path: AnyPath, quiet: bool = False) -> None:
        self._folder, self.quiet = finished_folder(as_path(path)), quiet
        self.path = self._folder.path

    @property
    def result(self) -> dict[str, Any]:
        """What `result.json` holds: `best`, `trials`, `comparisons`, `settings` and more."""
        return self._folder.read_result()

    @property
    def model(self) -> "Model":
        from nas_engine.api.models import Model

        return Model(self._folder.model)

    def evaluate(
        self,
        data: AnyPath | None = None,
        *,
        test: bool = False,
        classes: Mapping[str, str] | None = None,
        settings: Values = None,
        **options: Any,
    ) -> "Evaluation":
        """Metrics with intervals: of the test split, another dataset, or else the validation split.

        A run with folds gives those in the validation split's place.
        Scoring `test` or `data` goes on record, and stays there. `classes` maps the classes
        of `data` to the model's, or to "" to leave one out. Other keywords, or the dictionary
        `settings`, are its import options.
        """
        from nas_engine.api.datasets import LocalOptions
        from nas_engine.api.evaluations import Evaluation, read_external, score

        options = merged(settings, options)
        if (test and data) or ((classes or options) and not data):
            raise InputError("Give either test=True, or data with any classes and import options.")
        study = self._study()
        target: Target = "test" if test else "cv" if "cv" in study.scorings() else "val"
        if study.settings.rival_columns:  # they are joined to the network on the validation scans
            score(study, "val", self.quiet)
        if data:
            given = {str(a): "" if b is None else str(b) for a, b in (classes or {}).items()}
            importing = validate(LocalOptions, options)
            target = read_external(study, existing(data), importing, given, self.quiet)
            # Without test results, a drop on the other dataset is judged against these.
            score(study, "val", self.quiet)
        score(study, target, self.quiet)
        withdrawals.reinstate(study, scoring_name(target))
        update_result(self._folder, study)
        return Evaluation.of(study, target)

    def scorings(self) -> "Scorings":
        """Every split and dataset that has been scored, with its `name` and main figures."""
        from nas_engine.api.evaluations import Scorings, score
        from nas_engine.evidence.overview import overview

        score(study := self._study(), "val", self.quiet)
        return Scorings(overview(study))

    def withdraw(self, name: str, reason: str) -> None:
        """Take the scoring of another dataset out of the results, such as for a wrong class map.

        The report goes on listing it, with the reason. Scoring it again brings it back.
        """
        withdrawals.withdraw(self._study(), name, reason)

    def set_threshold(
        self,
        sensitivity: float | None = None,
        label: str | None = None,
        *,
        specificity: float | None = None,
    ) -> str:
        """Find the class `label` with this sensitivity or specificity on the validation scans.

        Give either as 0.95. With neither, `label` is found from its share of those scans; with no
        `label` either, the default comes back. Gives the model's new rule, in words.
        """
        from nas_engine.api.evaluations import score
        from nas_engine.evidence.thresholds import set_threshold

        score(study := self._study(), "val", self.quiet)
        card = set_threshold(study, None if label is None else str(label), sensitivity, specificity)
        update_result(self._folder, self._study())
        return card.rule

    def report(self, out: AnyPath | None = None, *, images: bool = False) -> Path:
        """Write all that has been scored as one HTML file. It never opens the test split.

        `out` is report.html in the run unless given. `images` adds the worst errors' scans.
        """
        from nas_engine.api.evaluations import score
        from nas_engine.evidence.report import document

        file = as_path(out) if out else self.path / "report.html"
        if file.is_dir():
            raise InputError(f"{file} is a folder. Give a file's name, such as report.html.")
        score(study := self._study(), "val", self.quiet)
        write_text(file, document.report(study, study.scorings(), images))
        return file

    def __repr__(self) -> str:
        return "\n".join(run_lines(self.result, self._folder.model, "run.evaluate()"))

    def _study(self) -> Study:
        return LocalRun(self._folder).study()


def open_run(folder: AnyPath, *, quiet: bool = False) -> Run:
    """A run that has finished, whether it was started from Python or from the command line."""
    return Run(folder, quiet)
