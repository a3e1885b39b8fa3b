"""How long a run will take, from a rehearsal of its plan in which nothing trains."""

from collections.abc import Iterable
from random import Random

from nas_engine.search.budget import fold_count, share_of_one_search
from nas_engine.search.comparisons import comparisons
from nas_engine.search.planning import protocol
from nas_engine.search.problem import Problem, Space
from nas_engine.search.replay import Replay
from nas_engine.search.stages import Stage
from nas_engine.search.strategies import strategy_of
from nas_engine.search.trials import Outcome, Trial, TrialSpec
from nas_engine.settings.config import Settings
from nas_engine.tasks.metrics import Scores

VALIDATION_SHARE = 0.25
# Two CPU cores; trials that this machine has finished replace the guess.
DEFAULT_WORK_PER_SECOND = 2.5e10
# A longer search is rehearsed this far and extrapolated, so that a form can ask as one types.
REHEARSED_CHANGES = 200
LONGEST_REHEARSED_CHAIN = 20
SET_UP_SECONDS = 10


def estimate_seconds(settings: Settings, problem: Problem, speed: float | None = None) -> float:
    """Working time on one worker, baselines and controls included."""
    seconds = 0.0
    trials: list[Trial] = []
    if not settings.minutes or (settings.model and settings.final_epochs):
        work, trials = _rehearse(share_of_one_search(settings, 0, None), problem)
        work *= 1 + fold_count(settings)
        seconds = SET_UP_SECONDS + work / (speed or DEFAULT_WORK_PER_SECOND)
    if settings.minutes:
        seconds = min(seconds or settings.minutes * 60, settings.minutes * 60)
    others = comparisons(settings, trials, seconds).values()
    return seconds + sum(estimate_seconds(other, problem, speed) for other in others)


def measured_speed(trials: Iterable[Trial]) -> float | None:
    """Work a second in these trials' training steps."""
    done = [trial for trial in trials if trial.outcome]
    seconds = sum(trial.result.train_seconds for trial in done)
    work = sum(trial.spec.architecture.cost * trial.result.train_images for trial in done)
    return work / seconds if seconds else None


def planned_epochs(settings: Settings) -> float:
    """Of a run that counts bound, as passes over all of the training data."""
    return (1 + fold_count(settings)) * _epochs_of_one_search(
        share_of_one_search(settings, 0, None)
    )


def _epochs_of_one_search(settings: Settings) -> float:
    final = settings.final_epochs or 1
    if settings.model:
        return final * (settings.repeats + settings.retrains)
    first = strategy_of(settings).first_epochs(settings)
    count = _search_trials(settings)
    search = (first + (count - 1) * settings.search_epochs) * settings.search_fraction
    finals = min(settings.finalists, count) * final
    return settings.repeats * (search + finals) + settings.retrains * final


def _rehearse(settings: Settings, problem: Problem) -> tuple[float, list[Trial]]:
    """The work of a run, scaled up from its first repeat."""
    count = _search_trials(settings)
    chain = min(settings.random_morphisms, LONGEST_REHEARSED_CHAIN)
    changes = min(strategy_of(settings).changes_a_trial(settings), LONGEST_REHEARSED_CHAIN)
    rehearsed = min(count, REHEARSED_CHANGES // changes)
    once = settings.model_copy(
        update={"repeats": 1, "trials": rehearsed, "minutes": None, "random_morphisms": chain}
    )
    trials: list[Trial] = []

    def finish_at_once(spec: TrialSpec) -> Trial:
        # Scores are drawn at random, so that networks grow about as selection would grow them.
        loss = Random(spec.seed).random() - spec.generation
        scores = Scores(loss=loss, accuracy=-loss, balanced_accuracy=0, auc=None)
        parameters = spec.architecture.size().parameters
        known = dict.fromkeys(Outcome.model_fields.keys() - {"flips", "hardware"}, 1)
        known["epoch_images"] = round(problem.train_images * spec.training.fraction) or 1
        outcome = Outcome.model_validate(known | {"val": scores, "parameters": parameters})
        trials.append(Trial(spec, "done", outcome))
        return trials[-1]

    protocol(Replay(Space(once, problem), [], 0, finish_at_once))

    def times(stage: Stage) -> float:
        if stage.is_candidate and not stage.is_root:
            return settings.repeats * count / rehearsed
        return 1 if stage.has_own_split else settings.repeats

    work = sum(_trial_work(t.spec, settings, problem) * times(t.spec.role) for t in trials)
    return work, trials


def _search_trials(settings: Settings) -> int:
    """In one repeat."""
    asked = settings.trials and settings.trials // settings.repeats
    bounds = (asked, strategy_of(settings).trial_count(settings))
    return min((bound for bound in bounds if bound), default=1)


def _trial_work(spec: TrialSpec, settings: Settings, problem: Problem) -> float:
    train = problem.train_images * spec.training.fraction * (settings.copies or 1)
    images = train + problem.val_images * VALIDATION_SHARE
    return spec.architecture.cost * images * (spec.training.epochs or 0)
