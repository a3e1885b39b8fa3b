"""Simple rivals: what a few plain numbers, or the sheet's columns, achieve on the same splits."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from nas_engine.core.wording import some
from nas_engine.data.folds import sheet_column
from nas_engine.data.labels.kinds import is_pet
from nas_engine.data.manifest import Case, Manifest
from nas_engine.data.options import listed
from nas_engine.evidence.judging import (
    Headline,
    Judged,
    Verdict,
    gap_in_words,
    in_words,
    judged,
    verdict_in_words,
)
from nas_engine.evidence.sharing import NOT_GIVEN, as_numbers
from nas_engine.evidence.study import Study
from nas_engine.tasks.calibration import unlinked
from nas_engine.tasks.intervals import Estimate
from nas_engine.tasks.metrics import in_sentence
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.task import Task

MOST_CATEGORIES = 12
LEAST_WITH_MASKS = 0.9
# Places in the manifest: the scans to fit on, and those to score then.
Fits = list[tuple[np.ndarray, np.ndarray]]


class Rival(Headline):
    name: str
    # The network's score less this one's. For the network with the columns: that less theirs alone.
    difference: Estimate | None = None
    verdict: Verdict | None = None
    sentence: str | None = None
    has_network: bool = False


def rivals(study: Study, name: str) -> list[Rival]:
    """For a model's own dataset."""
    scoring, columns = study.scoring(name), study.settings.rival_columns
    if scoring.record.split == "external":
        return []
    if (key := ("rivals", columns, study.decision(name))) not in scoring.derived:
        scoring.derived[key] = list(_Contest.of(study, name).rivals(listed(columns)))
    return scoring.derived[key]


@dataclass
class _Contest:
    study: Study
    name: str
    task: Task[Any]
    labels: np.ndarray  # of all the manifest's scans
    scored: np.ndarray  # places in the manifest
    fits: Fits

    @classmethod
    def of(cls, study: Study, name: str) -> "_Contest":
        cases, scoring = study.manifest.cases, study.scoring(name)
        places = {case.file: at for at, case in enumerate(cases)}
        scored = np.array([places[file] for file in scoring.record.roster.files])
        if scoring.record.folds:
            fold_of, rows = scoring.arrays["fold"], scored[scoring.rows.cases]
            trained = enumerate(scoring.arrays["trained"])
            fits = [(scored[chosen], rows[fold_of == fold]) for fold, chosen in trained]
        else:
            # A rival needs no validation split, so it may learn from that too.
            known = {"train", "val"} - {name}
            fits = [(np.flatnonzero([case.split in known for case in cases]), scored)]
        task = study.card.task
        return cls(study, name, task, task.encoded([case.label for case in cases]), scored, fits)

    def rivals(self, columns: list[str]) -> Iterator[Rival]:
        manifest, network = self.study.manifest, judged(self.study, self.name)
        for title, features in measures(manifest).items():
            yield _rival(title, self._judged(self._by(features)), network)
        if not columns:
            return
        columns = [sheet_column(manifest, column) for column in columns]
        features = np.hstack([_encoded(manifest.cases, column) for column in columns])
        alone, title = self._judged(self._by(features)), f"The columns {some(columns)}"
        yield _rival(title, alone, network)
        if self.name != "val" and (stack := self._with_network(features)):
            yield _combined(title, self._judged(stack), alone)

    def _by(self, features: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From the scans to fit on, to outputs for all scans."""
        return lambda fitted: _outputs(self.task, features, self.labels, fitted)

    def _with_network(self, features: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
        """A second linear model joins the two, on scans that the network was not trained on."""
        study, cases = self.study, self.study.manifest.cases
        places = {case.file: at for at, case in enumerate(cases)}
        said = np.full((len(cases), len(self.task.names)), np.nan)
        for name in [self.name] if study.scoring(self.name).record.folds else ["val", self.name]:
            if not study.folder(name).exists():
                return None
            rows = [places[file] for file in study.scoring(name).record.roster.files]
            said[rows] = unlinked(study.scoring(name).images.scans().probabilities, self.task.link)

        def outputs(fitted: np.ndarray) -> np.ndarray:
            both = np.c_[said, unlinked(self._by(features)(fitted), self.task.link)]
            return _outputs(self.task, both, self.labels, fitted[~np.isnan(said[fitted, 0])])

        return outputs

    def _judged(self, outputs_after: Callable[[np.ndarray], np.ndarray]) -> Judged:
        network, decision = (
            self.study.scoring(self.name).images.scans(),
            self.study.decision(self.name),
        )
        width = len(self.task.names)
        sums = np.zeros((len(self.labels), width + len(decision.cutoffs if decision else ())))
        for fitted, held in self.fits:
            outputs = outputs_after(fitted)
            own = self.task.default_decision(
                Predictions(outputs[fitted], self.labels[fitted], fitted, fitted)
            )
            sums[held, :width] += outputs[held]
            sums[held, width:] += own.cutoffs if own and decision else 0
        repeats = sum(len(held) for _, held in self.fits) / len(self.scored)
        outputs, cutoffs = np.hsplit(sums[self.scored] / repeats, [width])
        has_cutoffs = decision and own
        rows = replace(network, probabilities=outputs, cutoffs=cutoffs if has_cutoffs else None)
        return Judged.of(self.task, rows, decision)


def measures(manifest: Manifest) -> dict[str, np.ndarray]:
    """Each rival's features, with a row for each scan. Earlier imports kept none."""
    cases = manifest.cases
    if not all(case.whole for case in cases):
        return {}
    has_masks = sum(bool(case.region) for case in cases) >= LEAST_WITH_MASKS * len(cases)
    missing = [np.nan] * len(cases[0].whole or ())
    table = np.array([(case.region if has_masks else case.whole) or missing for case in cases])
    highest, mean, _, size, _ = table.T
    single = {"Size of the mask": size} if has_masks else {}
    if manifest.units == "SUV" or any(is_pet(kind.name) for kind in manifest.channel_kinds):
        single = {"SUVmax": highest, "SUVmean": mean, "Volume": size, "Total uptake": mean * size}
        single = single if has_masks else {"SUVmax of the whole scan": highest}
    together = f"Intensity and size statistics{' of the mask' * has_masks}"
    found = {title: values[:, None] for title, values in single.items()} | {together: table}
    # Uptakes and sizes have long tails.
    return {title: np.arcsinh(values) for title, values in found.items()}


def _encoded(cases: Sequence[Case], column: str) -> np.ndarray:
    cells = [case.extra.get(column, "").strip().casefold() for case in cases]
    if (numbers := as_numbers(cells)) is not None:
        return np.c_[numbers, np.isnan(numbers)]
    common = Counter(cell for cell in cells if cell not in NOT_GIVEN).most_common(MOST_CATEGORIES)
    return np.array([[cell == value for value, _ in common] for cell in cells], float)


def _outputs(
    task: Task[Any], features: np.ndarray, labels: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """For all scans. A missing value is the mean of those that were fitted on."""
    known = np.ma.masked_invalid(features[fitted])
    spread = known.std(0).filled(0)
    centred = np.nan_to_num(features - known.mean(0).filled(0))
    standard = centred / np.where(spread > 1e-9, spread, np.inf)
    outputs = task.linear_model(standard[fitted], labels[fitted])(standard)
    if features.shape[1] > 1 or task.target.task != "classes" or task.names[2:]:
        return outputs
    # One measure against two classes needs only a direction. Each fold's own slope and intercept
    # would shuffle its ranks across the folds, and understate it.
    direction = np.sign(standard[:, 0] @ (outputs[:, 1] - outputs[:, 1].mean()))
    whole = np.ma.masked_invalid(features[:, 0])
    second = special.expit(direction * ((whole - whole.mean()) / (whole.std() or 1)).filled(0))
    return np.c_[1 - second, second]


def _rival(name: str, own: Judged, network: Judged) -> Rival:
    if not (outcome := network.against(own)):
        return Rival(name=name, **own.headline)
    gap, verdict = outcome
    sentence = (
        f"{verdict_in_words('the network', verdict)} “{name}”, whose {in_sentence(own.metric)} is "
        f"{in_words(own.score)}: the network's differs by {gap_in_words(gap)}."
    )
    return Rival(name=name, difference=gap, verdict=verdict, sentence=sentence, **own.headline)


def _combined(columns: str, both: Judged, alone: Judged) -> Rival:
    rival = Rival(name=f"{columns}, with the network", has_network=True, **both.headline)
    if not (outcome := both.against(alone)):
        return rival
    gap, verdict = outcome
    shown = (
        "The scan adds" if verdict == "better" else "It is not shown that the scan adds anything"
    )
    sentence = (
        f"{shown} to t{columns[1:]}: with the network, their {in_sentence(both.metric)} changes by "
        f"{gap_in_words(gap)}."
    )
    return rival.model_copy(update={"difference": gap, "verdict": verdict, "sentence": sentence})
