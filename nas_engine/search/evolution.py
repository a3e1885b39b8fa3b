"""Aging evolution over cells (Real et al. 2019; Bargagna et al. 2024), and its random control."""

from collections import deque
from random import Random
from typing import get_args

from nas_engine.search.budget import Allowance
from nas_engine.search.problem import DRAWS, Space
from nas_engine.search.replay import Replay, Strategy
from nas_engine.search.trials import Proposal, Training, Trial, ranked
from nas_engine.settings.config import Settings
from nas_engine.spaces.cells import CellNet
from nas_engine.spaces.mutations import MutationKind, mutate

# With a time budget, trials are sized so that the population turns over about this often.
WANTED_TURNOVERS = 3


class Evolution(Strategy):
    description = "aging evolution over cells (Real et al. 2019; Bargagna et al. 2024)"
    control, has_generations = "random-cells", False
    takes_whole_scans = False

    def search(self, run: Replay, allowance: Allowance) -> list[Trial]:
        settings, most = run.settings, self.trial_count(run.settings)
        size, window = settings.population, min(settings.parallel, settings.population)
        wanted = min(most or WANTED_TURNOVERS * size, WANTED_TURNOVERS * size)
        training = allowance.candidate(wanted, settings.start_rate)
        # Appending to a full deque is the removal of the oldest.
        population: deque[Trial] = deque(maxlen=size)
        trials: list[Trial] = []

        def propose(rng: Random) -> Proposal:
            if self.breeds and len(trials) >= size and population:
                return _offspring(run.space, list(population), training, rng)
            architecture = self.start(run.space, rng)
            return Proposal(stage="search", architecture=architecture, training=training)

        while len(trials) != most:
            if len(trials) >= window:
                # Trials join in the order planned, so that the order of finishing changes nothing.
                population += run.best([trials[-window]])
            newest = population[-1] if population else None
            if not newest and len(trials) >= size + window:
                break  # a whole population has failed, so the settings are at fault
            if trials and not allowance.allows(window, len(trials), run.now, newest, training):
                break
            trials.append(run.trial(propose))
        return trials

    def start(self, space: Space, rng: Random) -> CellNet:
        return space.random_cells(rng)

    def trial_count(self, settings: Settings) -> int | None:
        return None if settings.steps is None else settings.population + settings.steps


class RandomCells(Evolution):
    description, breeds = "random search over cells", False


def _offspring(space: Space, population: list[Trial], training: Training, rng: Random) -> Proposal:
    settings = space.settings
    sample = rng.choices(population, k=settings.sample or max(1, settings.population // 4))
    parent = ranked(sample, settings.select_by)[0].spec
    assert isinstance(parent.architecture, CellNet)
    child, change = _mutation(space, parent.architecture, rng)
    return Proposal(
        stage="search",
        architecture=child,
        training=training,
        parent=parent.number,
        generation=parent.generation + 1,
        changes=(change,),
    )


def _mutation(space: Space, net: CellNet, rng: Random) -> tuple[CellNet, str]:
    settings = space.settings
    chances = (settings.operation_mutation, settings.state_mutation, settings.identity_mutation)
    for kind in rng.choices(get_args(MutationKind), chances, k=DRAWS):
        child, change = mutate(net, kind, space.operations, rng)
        if space.fits(child):
            return child, change
    return mutate(net, "identity", space.operations, rng)
