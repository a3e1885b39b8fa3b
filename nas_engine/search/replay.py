"""Running a search protocol, written as straight-line code, over the trials so far.

A protocol asks for trials in a fixed order. Those in the history are handed back with their
results; the others are new. Needing an unfinished result ends the pass, to be replayed later.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import inf
from random import Random
from typing import NamedTuple

from nas_engine.search.budget import Allowance, seconds_each
from nas_engine.search.problem import Space
from nas_engine.search.trials import Proposal, Trial, TrialSpec, ranked
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture


class Waiting(Exception):
    """The protocol needs the result of a trial that has not finished."""


class Replay:
    def __init__(
        self,
        space: Space,
        history: Sequence[Trial],
        elapsed: float,
        begin: Callable[[TrialSpec], Trial] = Trial,
        fold: int | None = None,
        next_number: int | None = None,
    ) -> None:
        """`history` has this search's own trials. Those of other folds take up numbers too."""
        self._fold, self._first_new = fold, len(history) if next_number is None else next_number
        self.space = space
        self.settings: Settings = space.settings
        self.repeat = 0
        self.new: list[TrialSpec] = []
        self._history = history
        self._elapsed = elapsed
        self._begin = begin
        self._next = 0

    @property
    def now(self) -> float:
        """The run's working time as it was, or is, when the next trial is planned."""
        known = self._next < len(self._history)
        return self._history[self._next].spec.planned_at if known else self._elapsed

    def trial(self, propose: Callable[[Random], Proposal]) -> Trial:
        """The next trial. `propose` is called only if it has not been planned before."""
        place = self._next
        self._next += 1
        if place < len(self._history):
            return self._history[place]
        of_fold = "" if self._fold is None else f"/{self._fold}"
        rng = Random(f"{self.settings.seed}/{place}{of_fold}")
        spec = TrialSpec(
            number=self._first_new + len(self.new),
            fold=self._fold,
            repeat=self.repeat,
            seed=rng.getrandbits(31),
            planned_at=self._elapsed,
            **dict(propose(rng)),
        )
        self.new.append(spec)
        return self._begin(spec)

    def wait_for(self, *trials: Trial) -> None:
        if any(trial.pending for trial in trials):
            raise Waiting

    def best(self, trials: list[Trial], count: int = 1) -> list[Trial]:
        """Up to `count` of the trials, once all have finished. A failed one is never chosen."""
        self.wait_for(*trials)
        return ranked(trials, self.settings.select_by)[:count]


class Finalist(NamedTuple):
    trial: Trial
    seconds: float | None
    epochs: int | None = None  # in place of `final_epochs`


class Strategy(ABC):
    """What planning, estimates, controls and the report need to know of a way to search."""

    description: str  # for the methods paragraph
    control: str  # the name of the random search in the same space
    breeds: bool = True  # whether a candidate has a parent
    has_generations: bool  # or else each trial is a step of its own
    takes_whole_scans: bool = True
    without_weights: str | None = None  # if it uses pretrained ones, the strategy to fall back on

    @abstractmethod
    def search(self, run: Replay, allowance: Allowance) -> list[Trial]:
        """Ask `run` for candidates, and give them all."""

    @abstractmethod
    def start(self, space: Space, rng: Random) -> Architecture: ...

    @abstractmethod
    def trial_count(self, settings: Settings) -> int | None:
        """In one search, if the strategy's own settings bound it."""

    def finalists(self, run: Replay, allowance: Allowance, trials: list[Trial]) -> list[Finalist]:
        """The best candidates. An ensemble has as many as fit its time and the cap together."""
        settings, best = run.settings, run.best(trials, run.settings.finalists)
        if best and settings.ensemble:
            sizes = (t.spec.architecture.at_full_size(settings).size().parameters for t in best)
            fitting = sum(total <= (settings.max_parameters or inf) for total in accumulate(sizes))
            best = best[: min(fitting, allowance.members(best[0], run.now))]
        return [Finalist(trial, seconds_each(allowance.end, run.now, len(best))) for trial in best]

    def served(self, settings: Settings, finalists: list[Trial]) -> list[Trial]:
        """Those that make the ensemble, of the trained finalists, which come best first."""
        return finalists

    def first_epochs(self, settings: Settings) -> int:
        return settings.search_epochs

    def changes_a_trial(self, settings: Settings) -> int:
        return settings.morphisms
