"""The stages of a run: searches, their finalists, then retraining of the winner."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from math import inf
from random import Random

from nas_engine.config import Settings
from nas_engine.search.budget import Budget, run_end, seconds_each
from nas_engine.search.evolution import evolve
from nas_engine.search.hill_climbing import hill_climb
from nas_engine.search.problem import Problem, Space
from nas_engine.search.replay import Replay, Waiting
from nas_engine.search.trials import Proposal, Training, Trial, TrialSpec
from nas_engine.search.winners import kept
from nas_engine.spaces.architecture import TimmNet
from nas_engine.spaces.cells import CellNet
from nas_engine.spaces.layers import LayerNet


def plan(
    settings: Settings, problem: Problem, history: Sequence[Trial], elapsed: float
) -> list[TrialSpec]:
    """The trials to add to `history`. With none to add and none pending, the run is done."""
    run = Replay(Space(settings, problem), history, elapsed)
    with suppress(Waiting):
        protocol(run)
    return run.new


def protocol(run: Replay) -> None:
    settings = run.settings
    winners: list[Trial] = []
    for run.repeat in range(settings.repeats):
        budget = Budget.for_repeat(settings, run.repeat, run.now)
        winners += _fixed(run, budget, settings.model) if settings.model else _search(run, budget)
    for winner in run.best(winners):
        seconds = seconds_each(run_end(settings), run.now, settings.retrains or 1)
        for _ in range(settings.retrains):
            run.trial(partial(_retraining, settings, winner, seconds))


def _fixed(run: Replay, budget: Budget, model: str) -> list[Trial]:
    training = _final_training(run.settings, seconds_each(budget.end, run.now, 1))
    trial = run.trial(
        lambda _: Proposal(stage="fixed", architecture=run.space.fixed(model), training=training)
    )
    return run.best([trial])


def _search(run: Replay, budget: Budget) -> list[Trial]:
    """One search and its final training. Gives its winner, unless every trial failed."""
    candidates = (evolve if run.settings.uses_cells else hill_climb)(run, budget)
    finalists = run.best(candidates, run.settings.finalists)
    if finalists and run.settings.ensemble:
        finalists = _within_cap(run.space, finalists)[: budget.members(finalists[0], run.now)]
    seconds = seconds_each(budget.end, run.now, len(finalists) or 1)
    generation = 1 + max(trial.spec.generation for trial in candidates)
    finals = [
        run.trial(partial(_final, run.space, finalist, generation, seconds))
        for finalist in finalists
    ]
    run.wait_for(*finals)
    return run.best(list(map(partial(kept, run.settings), finals, finalists)))


def _within_cap(space: Space, finalists: list[Trial]) -> list[Trial]:
    """As many of the best as stay within the cap on parameters together."""
    sizes = (_at_full_size(space, trial).size().parameters for trial in finalists)
    cap = space.settings.max_parameters or inf
    return [
        trial for trial, total in zip(finalists, accumulate(sizes), strict=True) if total <= cap
    ]


def _at_full_size(space: Space, finalist: Trial) -> LayerNet | CellNet:
    found = finalist.spec.architecture
    assert not isinstance(found, TimmNet)
    return space.scaled(found) if isinstance(found, CellNet) else found


def _final(
    space: Space, finalist: Trial, generation: int, seconds: float | None, rng: Random
) -> Proposal:
    architecture = _at_full_size(space, finalist)
    inherits = architecture == finalist.spec.architecture
    return Proposal(
        stage="final",
        architecture=architecture,
        training=_final_training(space.settings, seconds, finalist, from_scratch=not inherits),
        parent=finalist.spec.number,
        generation=generation,
        changes=() if inherits else ("scaled up",),
        inherits=inherits,
    )


def _retraining(settings: Settings, winner: Trial, seconds: float | None, rng: Random) -> Proposal:
    return Proposal(
        stage="retrain",
        architecture=winner.spec.architecture,
        training=_final_training(settings, seconds, winner, from_scratch=not settings.model),
        parent=winner.spec.number,
        generation=winner.spec.generation + 1,
    )


def _final_training(
    settings: Settings,
    seconds: float | None,
    parent: Trial | None = None,
    from_scratch: bool = False,
) -> Training:
    """A finalist that cannot inherit makes up the epochs that it had in the search."""
    extra = settings.search_epochs if from_scratch else 0
    return Training(
        epochs=settings.final_epochs and settings.final_epochs + extra,
        seconds=seconds,
        rate=settings.final_rate,
        restart=settings.final_restart,
        flips=parent.result.flips or parent.spec.training.flips if parent else None,
    )
