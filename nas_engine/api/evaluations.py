"""Scoring a run's model together with its baselines and controls."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from nas_engine.api.datasets import LocalOptions, read_data
from nas_engine.api.text import evaluation_lines, scoring_lines
from nas_engine.api.watching import watching
from nas_engine.core.errors import InputError
from nas_engine.evidence import scorer
from nas_engine.evidence.overview import ScoredSet
from nas_engine.evidence.results import Results, results
from nas_engine.evidence.study import Study
from nas_engine.evidence.targets import (
    External,
    Target,
    class_map_for,
    external_name,
    scoring_name,
)


class Evaluation(Results):
    """What `mednas evaluate --json` prints, as attributes."""

    @classmethod
    def of(cls, study: Study, target: Target) -> "Evaluation":
        return cls(**dict(results(study, scoring_name(target))))

    def __repr__(self) -> str:
        return "\n".join(evaluation_lines(self, "run.report()"))

    __str__ = __repr__


class Scorings(list[ScoredSet]):
    """What `mednas scorings --json` prints, as objects."""

    def __repr__(self) -> str:
        return "\n".join(scoring_lines(self))


def read_external(
    study: Study, source: Path, options: LocalOptions, classes: Mapping[str, str], quiet: bool
) -> External:
    card = study.card
    # It is read as the model's own was, unless its options say otherwise.
    like_own: dict[str, str] = {} if card.task.is_exclusive else {"task": card.target.task}
    if card.preprocessing.has_several_kinds:
        like_own["kinds"] = ",".join(kind.name for kind in card.preprocessing.kinds)
    options = options.model_copy(update=like_own | options.model_dump(exclude_unset=True))
    manifest = read_data(source, options, quiet, whole=True)
    class_map = class_map_for(manifest, card, classes)
    earlier_keys = []
    # Models that were entered without their scans lie under the key of a split of the dataset.
    if study.ledger.has_unlisted_sets():
        with suppress(InputError):
            earlier_keys.append(read_data(source, options, quiet=True).ledger_key)
    scoring = external_name(manifest.fingerprint, class_map)
    return External(source.resolve().name, scoring, source, manifest, class_map, earlier_keys)


def score(study: Study, target: Target, quiet: bool) -> None:
    with watching(quiet, "Scoring") as watcher:
        for each in (study, *study.others):
            scorer.score(each, target, watcher.progress)
