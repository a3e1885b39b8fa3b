"""Hill climbing with network morphisms (Kwasigroch et al. 2020), and its random control."""

from functools import partial
from itertools import count
from random import Random

from nas_engine.search.budget import Budget
from nas_engine.search.problem import Space
from nas_engine.search.replay import Replay
from nas_engine.search.trials import Proposal, Training, Trial
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.morphisms import random_morphisms

# With no count of iterations, trials are sized so that at least this many fit the time.
WANTED_ITERATIONS = 6


def hill_climb(run: Replay, budget: Budget) -> list[Trial]:
    settings = run.settings
    climbs = settings.strategy == "hill-climbing"
    start = run.trial(
        lambda _: Proposal(
            stage="start", architecture=run.space.start_layers(), training=budget.start()
        )
    )
    trials = [start]
    if not run.best(trials):
        return trials
    best, brood = start, settings.offspring + 1
    first = start.spec.architecture
    assert isinstance(first, LayerNet)
    members, growth = budget.shares(start)
    space = run.space.narrowed(members, growth * first.size().work)
    training = budget.candidate((settings.iterations or WANTED_ITERATIONS) * brood)
    training = training.model_copy(update={"flips": start.result.flips})
    for generation in (
        count(1) if settings.iterations is None else range(1, settings.iterations + 1)
    ):
        allowed = budget.allows(brood, len(trials), run.now, best, training)
        if not allowed:
            break
        # The last of a full brood is the unchanged parent, so that mere training is not credited
        # to a change. The control keeps breeding from the start, whatever it finds.
        changes = ([settings.morphisms] * settings.offspring + [0]) if climbs else [None] * brood
        breed = partial(_offspring, space, best if climbs else start, generation, training)
        offspring = [run.trial(partial(breed, morphisms)) for morphisms in changes[:allowed]]
        trials += offspring
        [best] = run.best([best, *offspring])
    return trials


def _offspring(
    space: Space, parent: Trial, generation: int, training: Training, count: int | None, rng: Random
) -> Proposal:
    assert isinstance(parent.spec.architecture, LayerNet)
    if count is None:
        count = rng.randint(1, space.settings.random_morphisms)
    child, morphisms = random_morphisms(parent.spec.architecture, count, space.fits, rng)
    return Proposal(
        stage="search",
        architecture=child,
        training=training,
        parent=parent.spec.number,
        generation=generation,
        changes=tuple(map(str, morphisms)),
        inherits=True,
        morphisms=morphisms,
    )
