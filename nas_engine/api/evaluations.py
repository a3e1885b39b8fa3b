"""Scoring a run's model together with its baselines and controls."""

from nas_engine.api.text import evaluation_lines
from nas_engine.api.watching import watching
from nas_engine.study import scorer
from nas_engine.study.results import Results, results
from nas_engine.study.study import Study
from nas_engine.study.targets import Target, scoring_name


class Evaluation(Results):
    """What `mednas evaluate --json` prints, as attributes."""

    @classmethod
    def of(cls, study: Study, target: Target) -> "Evaluation":
        return cls(**dict(results(study, scoring_name(target))))

    def __repr__(self) -> str:
        return "\n".join(evaluation_lines(self, "run.report()"))

    __str__ = __repr__


def score(study: Study, target: Target, quiet: bool) -> None:
    with watching(quiet, "Scoring") as watcher:
        for each in (study, *study.others):
            scorer.score(each, target, watcher.progress)
