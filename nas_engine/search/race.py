"""A race between pretrained starts and one from scratch, a climb from its leader, and a team."""

from functools import partial
from itertools import count, islice
from math import inf, sqrt
from random import Random

from nas_engine.search import starts
from nas_engine.search.budget import Allowance
from nas_engine.search.pace import (
    SCRATCH_EPOCHS,
    export_seconds,
    final_seconds,
    full_epochs,
    full_seconds,
    least_seconds,
)
from nas_engine.search.problem import Space
from nas_engine.search.replay import Finalist, Replay, Strategy
from nas_engine.search.stages import BRIEF
from nas_engine.search.trials import Proposal, Training, Trial
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture

# Of the search's time, at most.
SCRATCH_SHARE, CANDIDATE_SHARE = 0.05, 0.06
# A start that trails the leader by this many margins is dropped.
CLEARLY = 2
# Of the time that is left: the most that a brief training on whole scans may need.
AFFORDABLE_SHARE = 0.15


class Race(Strategy):
    description = (
        "a race between starting networks, then hill climbing over the leader's architecture, "
        "input size and recipe"
    )
    control, has_generations = "random-starts", True
    without_weights = "hill-climbing"

    def search(self, run: Replay, allowance: Allowance) -> list[Trial]:
        training = allowance.start(SCRATCH_SHARE)
        scratch = starts.scratch_in_team(run.space)
        start = run.trial(
            lambda _: Proposal(stage="start", architecture=scratch, training=training)
        )
        run.wait_for(start)
        trials = [start]
        for net in _affordable_starts(run, allowance, start) + starts.other_views(run.space, start):
            if len(trials) != allowance.trials:
                trials.append(run.trial(partial(self.root, run, allowance, start, net)))
        for generation in islice(count(1), run.settings.iterations):
            team = self.team(run, allowance, trials)
            if not (team and (brood := _allowed(run, allowance, trials, team))):
                break
            propose = partial(self.challenger, run, allowance, trials, team, generation)
            for _ in range(brood):
                trials.append(run.trial(propose))
        return trials

    def root(
        self, run: Replay, allowance: Allowance, start: Trial, net: Architecture, rng: Random
    ) -> Proposal:
        settings, epochs = run.settings, run.settings.search_epochs
        if allowance.end and start.outcome:
            epochs = max(1, round(BRIEF * full_epochs(settings, start, net)))
        training = Training(
            epochs=epochs,
            seconds=allowance.seconds(CANDIDATE_SHARE),
            rate=settings.trunk_rate if net.published_weights else settings.start_rate,
            fraction=settings.search_fraction,
            flips=start.outcome and start.outcome.flips,
        )
        stage = "root" if net.published_weights else "view"
        return Proposal(stage=stage, architecture=net, training=training, changes=(net.title,))

    def challenger(
        self,
        run: Replay,
        allowance: Allowance,
        trials: list[Trial],
        team: list[Trial],
        generation: int,
        rng: Random,
    ) -> Proposal:
        """It starts anew and trains as its parent did, so that no candidate is trained twice."""
        leader, *others = team
        space, parent = run.space.beside([t.spec.architecture for t in others]), leader.spec
        tried = {t.spec.changes[0] for t in trials if t.spec.parent == parent.number}
        recipe = parent.training.recipe
        variant = starts.random_variant(space, parent.architecture, recipe, rng, tried)
        rate = variant.recipe.get("final_rate", parent.training.rate)
        flips = trials[0].outcome and trials[0].outcome.flips
        training = parent.training.model_copy(
            update={"recipe": variant.recipe, "rate": rate, "flips": flips}
        )
        return Proposal(
            stage="variant",
            architecture=variant.net,
            training=training,
            parent=parent.number,
            generation=generation,
            changes=(variant.change,),
        )

    def team(self, run: Replay, allowance: Allowance, trials: list[Trial]) -> list[Trial]:
        """The leader, then the other starts' best that keep up with it and fit beside it."""
        run.wait_for(*trials)
        settings, lines = run.settings, self._best_of_each_start(run, trials)
        team: list[Trial] = []
        while lines and len(team) < (settings.finalists if settings.ensemble else 1):
            lines.remove(best := self._leader(run, lines))
            if team and self._beats(run, team[0], best, CLEARLY):
                continue
            fits = run.space.beside([t.spec.architecture for t in team]).fits(
                best.spec.architecture
            )
            if not team or (fits and _have_time(run, allowance, [*team, best])):
                team.append(best)
        return team

    def finalists(self, run: Replay, allowance: Allowance, trials: list[Trial]) -> list[Finalist]:
        team = self.team(run, allowance, trials)
        shares = final_seconds(run.space, team, allowance.left(run.now))
        return [
            Finalist(
                trial,
                allowance.end and seconds,
                full_epochs(run.settings, trial, trial.spec.architecture),
            )
            for trial, seconds in zip(team, shares, strict=True)
        ]

    def served(self, settings: Settings, finalists: list[Trial]) -> list[Trial]:
        """One that has clearly fallen behind would only drag the mean down."""
        best = _score(settings, finalists[0])
        return [
            t for t in finalists if best - _score(settings, t) <= CLEARLY * _margin(settings, t)
        ]

    def start(self, space: Space, rng: Random) -> Architecture:
        alone = starts.pretrained_starts(space, starts.USUAL_SIDE)
        return alone[0] if alone and not space.problem.slices else starts.from_scratch(space)

    def trial_count(self, settings: Settings) -> int | None:
        rounds, roots = settings.iterations, len(settings.trunks or ())
        return (
            None
            if rounds is None
            else 1 + roots + 2 * bool(settings.whole_scans) + rounds * settings.offspring
        )

    def first_epochs(self, settings: Settings) -> int:
        return settings.start_epochs

    def _best_of_each_start(self, run: Replay, trials: list[Trial]) -> list[Trial]:
        """In the order that settles ties.

        Pretrained ones hold up better at another clinic, and a close-up has more detail to learn.
        """
        best: dict[str, Trial] = {}
        for trial in (trial for trial in trials if trial.outcome):
            start = trial.spec.architecture.lineage
            best[start] = self._leader(run, [best.get(start, trial), trial])
        pretrained = [best.pop(name) for name in run.settings.trunks or () if name in best]
        return pretrained + sorted(best.values(), key=lambda t: t.spec.architecture.middle)

    def _leader(self, run: Replay, trials: list[Trial]) -> Trial:
        leader = trials[0]
        for trial in trials[1:]:
            leader = trial if self._beats(run, trial, leader) else leader
        return leader

    def _beats(self, run: Replay, one: Trial, other: Trial, margins: float = 1) -> bool:
        """A brief training flatters random weights, whose steps are cheap. They lose a margin."""
        lead = _score(run.settings, one) - _score(run.settings, other)
        handicap = _is_pretrained(other) - _is_pretrained(one)
        return lead > (margins + handicap) * _margin(run.settings, other)


class RandomStarts(Race):
    """The race's control: the same space, time and team, with candidates drawn blindly."""

    description = "random search over pretrained starts, input sizes and recipes"
    breeds, without_weights = False, "random-morphisms"

    def root(
        self, run: Replay, allowance: Allowance, start: Trial, net: Architecture, rng: Random
    ) -> Proposal:
        space, names = run.space, run.settings.trunks or ()
        nets = [
            n for name in names for s in starts.SIDES for n in starts.fitting_cuts(space, name, s)
        ]
        choices = list(map(space.taking, nets))
        if space.problem.slices:
            choices += [start.spec.architecture, *starts.other_views(space, start)]
        drawn = super().root(run, allowance, start, rng.choice(choices), rng)
        variant = starts.random_variant(space, drawn.architecture, {}, rng)
        rate = variant.recipe.get("final_rate", drawn.training.rate)
        training = drawn.training.model_copy(update={"recipe": variant.recipe, "rate": rate})
        changes = (*drawn.changes, variant.change)
        update = {"architecture": variant.net, "training": training, "changes": changes}
        return drawn.model_copy(update=update)

    def challenger(
        self,
        run: Replay,
        allowance: Allowance,
        trials: list[Trial],
        team: list[Trial],
        generation: int,
        rng: Random,
    ) -> Proposal:
        return self.root(run, allowance, trials[0], team[0].spec.architecture, rng)

    def _leader(self, run: Replay, trials: list[Trial]) -> Trial:
        return run.best(trials)[0]


def _affordable_starts(run: Replay, allowance: Allowance, start: Trial) -> list[Architecture]:
    """At the largest input for which this machine, as the first trial showed it, has the time."""
    settings, left = run.settings, allowance.left(run.now)
    beside = start.spec.architecture if settings.ensemble and settings.finalists > 1 else None
    if left == inf or not start.outcome:
        return [*starts.pretrained_starts(run.space, starts.USUAL_SIDE, beside)]
    found: list[Architecture] = []
    for side in starts.SIDES:
        nets = starts.pretrained_starts(run.space, side, beside)
        seconds = least_seconds if side <= starts.USUAL_SIDE else full_seconds
        needed = sum(seconds(settings, start, net) for net in nets[:2])
        if not found or (len(nets) == len(found) and needed <= settings.final_share * left):
            found = [*nets]
    if not run.space.problem.slices:
        return found
    # Reading every slice is slow. With no time to finish, a lead in the race would be of no use.
    return [n for n in found if least_seconds(settings, start, n) <= left * AFFORDABLE_SHARE]


def _allowed(run: Replay, allowance: Allowance, trials: list[Trial], team: list[Trial]) -> int:
    """How many more candidates to train. They get only the time that the finalists do not need."""
    brood = run.settings.offspring
    if allowance.end is None:
        return brood if allowance.trials is None else min(brood, allowance.trials - len(trials))
    finals = sum(full_seconds(run.settings, t) for t in team) + export_seconds(run.space, team)
    spare = allowance.left(run.now) - finals
    return max(min(brood, int(spare / team[0].result.seconds)), 0)


def _have_time(run: Replay, allowance: Allowance, team: list[Trial]) -> bool:
    settings, leader = run.settings, team[0]

    def needed(trial: Trial) -> float:
        """Random weights that outscore the pretrained leader need no more epochs than it does."""
        has_passed = _score(settings, trial) > _score(settings, leader)
        is_quick = has_passed and _is_pretrained(leader) and not _is_pretrained(trial)
        return least_seconds(settings, trial) / (SCRATCH_EPOCHS if is_quick else 1)

    shares = zip(team, final_seconds(run.space, team, allowance.left(run.now)), strict=True)
    return all(seconds >= needed(trial) for trial, seconds in shares)


def _is_pretrained(trial: Trial) -> bool:
    return bool(trial.spec.architecture.published_weights)


def _score(settings: Settings, trial: Trial) -> float:
    """Higher is better."""
    higher, loss = trial.result.val.rank(settings.select_by)
    return -loss if settings.select_by == "loss" else -higher


def _margin(settings: Settings, trial: Trial) -> float:
    """About the standard error of a difference between two scores on the validation split.

    It is wider for a trial that time cut short, which may only have been slow to start.
    """
    score, done = abs(_score(settings, trial)), trial.result
    variance = score**2 if settings.select_by == "loss" else score * (1 - score)
    trained = done.train_images / done.epoch_images / (trial.spec.training.epochs or 1)
    return sqrt(variance / (done.val_patients or 1) / min(trained, 1))
