"""Dividing a run's minutes or trials among its searches and their stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from nas_engine.search.trials import Training, Trial
from nas_engine.settings.config import Settings

# Exporting takes a fixed time, and one pass over the validation split.
EXPORT_SECONDS, EXPORT_SHARE = 2.0, 0.015
START_SHARE = 0.1
# For each search of a cross-validation: the work that no trial's own seconds count.
BETWEEN_TRIALS_SECONDS = 1.5
# With fewer epochs for each member, an ensemble loses to one network trained for longer.
AMPLE_EPOCHS = 40
# However tight the budget, a network may grow by this much.
LEAST_GROWTH = {"parameters": 1.15, "work": 1.5}
# Below this, building and validating a network is all that a trial would have time for.
SHORTEST_TRIAL_SECONDS = 1.0
# Validating on this many then takes about a hundredth of a run's time, on one core.
VAL_IMAGES_A_MINUTE, FEWEST_VAL_IMAGES = 500, 1000


@dataclass(frozen=True)
class Allowance:
    """One search's part of the run. `end` is a working time; None where counts set the bounds."""

    settings: Settings
    begin: float
    end: float | None
    trials: int | None

    @classmethod
    def for_repeat(cls, settings: Settings, repeat: int, now: float) -> "Allowance":
        parts = settings.repeats - repeat + settings.retrains * settings.final_share
        each = seconds_each(run_end(settings), now, parts)
        trials = settings.trials and len(range(repeat, settings.trials, settings.repeats))
        return cls(settings, now, each and now + each, trials)

    def start(self, share: float = START_SHARE) -> Training:
        return Training(
            epochs=self.settings.start_epochs,
            seconds=self.seconds(share),
            rate=self.settings.start_rate,
            restart=self.settings.start_restart,
            flips="none" if self.settings.flips == "auto" else None,
            fraction=self.settings.search_fraction,
        )

    def candidate(self, wanted: int, rate: float) -> Training:
        """Cut short where needed, so that about `wanted` candidates fit the search's time."""
        return Training(
            epochs=self.settings.search_epochs,
            seconds=self.seconds((1 - START_SHARE) * (1 - self.settings.final_share) / wanted),
            rate=self.settings.search_rate or rate,
            fraction=self.settings.search_fraction,
        )

    def allows(self, wanted: int, used: int, now: float, like: Trial | None, each: Training) -> int:
        """How many of `wanted` more candidates to train, if they cost about what `like` did."""
        if self.end is None:
            return wanted if self.trials is None else min(wanted, self.trials - used)
        final = self.settings.final_share * (self.end - self.begin)
        candidate = each.seconds or 0
        if like:
            epoch = _epoch_seconds(like)
            candidate = min(candidate, epoch * self.settings.search_epochs)
            if self.settings.final_epochs:
                epochs = self.settings.final_epochs * self.settings.finalists
                final = min(final, epoch * epochs / self.settings.search_fraction)
        # Go on if at least half of them fit. The final training takes whatever time is left.
        return wanted if now + wanted * candidate / 2 + final <= self.end else 0

    def shares(self, start: Trial) -> tuple[int, float]:
        """How many networks are to be served, and how many times the start's work each may take."""
        settings, members = self.settings, 1
        epochs = self._final_epochs(start, settings.final_share * ((self.end or inf) - self.begin))
        if settings.ensemble:
            size = start.result.parameters * LEAST_GROWTH["parameters"]
            by_time = epochs / AMPLE_EPOCHS / LEAST_GROWTH["work"]
            by_size = (settings.max_parameters or inf) / size
            members = max(1, int(min(settings.finalists, by_size, by_time)))
        return members, max(epochs / AMPLE_EPOCHS / members, LEAST_GROWTH["work"])

    def members(self, best: Trial, now: float) -> int:
        """How many finalists like `best` an ensemble has time for."""
        each = min(AMPLE_EPOCHS, self.settings.final_epochs or inf)
        fit = self._final_epochs(best, (self.end or inf) - now) / each
        return max(1, round(min(self.settings.finalists, fit)))

    def _final_epochs(self, like: Trial, seconds: float) -> float:
        """Over all the data, even if that trial had a share of it, or ended within an epoch."""
        outcome = like.result
        done = outcome.train_images / outcome.epoch_images
        return seconds / outcome.train_seconds * done * like.spec.training.fraction

    def left(self, now: float) -> float:
        return (self.end or inf) - now

    def seconds(self, share: float) -> float | None:
        return self.end and max((self.end - self.begin) * share, SHORTEST_TRIAL_SECONDS)


def run_end(settings: Settings) -> float | None:
    """The working time by which the last trial has to end."""
    return settings.minutes and settings.minutes * 60 * (1 - EXPORT_SHARE) - EXPORT_SECONDS


def fold_count(settings: Settings) -> int:
    return (settings.folds or 0) * settings.fold_repeats


def share_of_one_search(settings: Settings, began: float, fold: int | None) -> Settings:
    """Each fold and the served model get the same part of what is left at the time `began`."""
    if not settings.folds:
        return settings
    searches, end = fold_count(settings) + 1, run_end(settings)
    own: dict[str, Any] = {"retrains": 0} if fold is not None else {}
    if end:
        own_end = began + max((end - began) / searches - BETWEEN_TRIALS_SECONDS, 0.01)
        own["minutes"] = (own_end + EXPORT_SECONDS) / (1 - EXPORT_SHARE) / 60
    if settings.trials:
        own["trials"] = max(settings.trials // searches, settings.repeats)
    return settings.model_copy(update=own)


def seconds_of(trials: Sequence[Trial]) -> float:
    return sum(trial.result.seconds for trial in trials if trial.outcome)


def most_val_images(settings: Settings) -> float:
    """For a trial. Thousands of slices would otherwise leave a short run no time to train."""
    return max(VAL_IMAGES_A_MINUTE * (settings.minutes or inf), FEWEST_VAL_IMAGES)


def seconds_each(end: float | None, now: float, parts: float) -> float | None:
    return end and max((end - now) / parts, 0.01)


def _epoch_seconds(trial: Trial) -> float:
    return trial.result.seconds / max(trial.result.epochs, 1)
