"""The stages of a run: searches, their finalists, then retraining of the winner."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from random import Random

from nas_engine.search.budget import (
    Allowance,
    fold_count,
    run_end,
    seconds_each,
    seconds_of,
    share_of_one_search,
)
from nas_engine.search.problem import Problem, Space
from nas_engine.search.replay import Finalist, Replay, Waiting
from nas_engine.search.strategies import strategy_of
from nas_engine.search.trials import Proposal, Training, Trial, TrialSpec
from nas_engine.search.winners import kept, of_search
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.baselines import baseline


def plan(
    settings: Settings, problem: Problem, history: Sequence[Trial], elapsed: float
) -> list[TrialSpec]:
    """The trials to add to `history`. With none to add and none pending, the run is done."""
    new: list[TrialSpec] = []
    began = history[0].spec.planned_at if history else elapsed
    for fold in [None, *range(fold_count(settings))]:
        own = of_search(history, fold)
        # Searches that run side by side each keep a clock of their own.
        now = began + seconds_of(own) if settings.folds else elapsed
        space = Space(share_of_one_search(settings, began, fold), problem)
        run = Replay(space, own, now, fold=fold, next_number=len(history) + len(new))
        with suppress(Waiting):
            protocol(run)
        new += run.new
    return new


def protocol(run: Replay) -> None:
    settings = run.settings
    winners: list[Trial] = []
    for repeat in range(settings.repeats):
        run.repeat = repeat
        allowance = Allowance.for_repeat(settings, repeat, run.now)
        winners += (_fixed if settings.model else _search)(run, allowance)
    for winner in run.best(winners):
        seconds = seconds_each(run_end(settings), run.now, settings.retrains or 1)
        for _ in range(settings.retrains):
            run.trial(partial(_retraining, settings, winner, seconds))


def _fixed(run: Replay, allowance: Allowance) -> list[Trial]:
    net = first_network(run.space)
    training = _final_training(run.settings, net, seconds_each(allowance.end, run.now, 1))
    fixed = Proposal(stage="fixed", architecture=net, training=training)
    return run.best([run.trial(lambda _: fixed)])


def first_network(space: Space) -> Architecture:
    """The fixed network that the settings name, or else the one that their search starts from."""
    settings, problem = space.settings, space.problem
    if settings.model in (None, "start"):
        return problem.found or strategy_of(settings).start(space, Random(settings.seed))
    return space.taking(baseline(settings.model, problem.input, space.flat_outputs, settings))


def _search(run: Replay, allowance: Allowance) -> list[Trial]:
    """One search and its final training. Gives its winner, unless every trial failed."""
    strategy = strategy_of(run.settings)
    candidates = strategy.search(run, allowance)
    finalists = strategy.finalists(run, allowance, candidates)
    generation = 1 + max(trial.spec.generation for trial in candidates)
    finals = [run.trial(partial(_final, run.settings, each, generation)) for each in finalists]
    run.wait_for(*finals)
    return run.best(
        [kept(run.settings, f, p.trial) for f, p in zip(finals, finalists, strict=True)]
    )


def _final(settings: Settings, finalist: Finalist, generation: int, rng: Random) -> Proposal:
    parent = finalist.trial
    net = parent.spec.architecture.at_full_size(settings)
    inherits = net == parent.spec.architecture
    if finalist.epochs:
        settings = settings.model_copy(update={"final_epochs": finalist.epochs})
    return Proposal(
        stage="final",
        architecture=net,
        training=_final_training(settings, net, finalist.seconds, parent, not inherits),
        parent=parent.spec.number,
        generation=generation,
        changes=() if inherits else ("scaled up",),
        inherits=inherits,
    )


def _retraining(settings: Settings, winner: Trial, seconds: float | None, rng: Random) -> Proposal:
    net = winner.spec.architecture
    if net.scales_its_input and not settings.model:  # a longer fine-tuning would overfit
        settings = settings.model_copy(update={"final_epochs": winner.spec.training.epochs})
    return Proposal(
        stage="retrain",
        architecture=net,
        training=_final_training(settings, net, seconds, winner, from_scratch=not settings.model),
        parent=winner.spec.number,
        generation=winner.spec.generation + 1,
    )


def _final_training(
    settings: Settings,
    net: Architecture,
    seconds: float | None,
    parent: Trial | None = None,
    from_scratch: bool = False,
) -> Training:
    """A finalist that cannot inherit makes up the epochs that it had in the search."""
    extra = settings.search_epochs if from_scratch else 0
    recipe = parent.spec.training.recipe if parent else {}
    return Training(
        epochs=settings.final_epochs and settings.final_epochs + extra,
        seconds=seconds,
        rate=(net.recipe(settings) | recipe).get("final_rate", settings.final_rate),
        restart=settings.final_restart,
        flips=(parent.result.flips or parent.spec.training.flips) if parent else None,
        recipe=recipe,
    )
