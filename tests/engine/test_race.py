"""The race's decisions, with a stand-in trainer whose scores the test chooses."""

from random import Random

import pytest

from nas_engine.core.validation import SettingError
from nas_engine.search.comparisons import comparisons
from nas_engine.search.estimate import estimate_seconds
from nas_engine.search.planning import plan
from nas_engine.search.problem import Problem
from nas_engine.search.strategies import settle
from nas_engine.search.trials import Outcome, Trial
from nas_engine.search.winners import members, weights_needed
from nas_engine.settings.presets import resolve
from nas_engine.spaces.trunk_catalogue import TRUNKS
from nas_engine.tasks.metrics import Scores
from tests.support import lineage

MOBILENET, REGNET, DINO = TRUNKS
WORK_A_SECOND = 4.5e10


def summary(train=2000, val=500, native=(450, 600)):
    counts = {"images": train + val, "groups": train + val, "splits": {"train": train, "val": val}}
    return counts | {"channels": 3, "classes": {"a": 1, "b": 1}, "native_size": native}


def race(auc=lambda spec: 0.9, data=None, pick=min, **overrides):
    """The settings and the history. A trial fails where `auc` gives None."""
    data = data or summary()
    settings = settle(resolve("auto", overrides), data)
    problem, history, elapsed = Problem.of(data, settings), [], 0
    while True:
        history += map(Trial, plan(settings, problem, history, elapsed))
        if not (pending := [trial.spec.number for trial in history if trial.pending]):
            return settings, history
        spec = history[pick(pending)].spec
        assert not spec.inherits or spec.parent in kept_throughout(settings, history)
        outcome = auc(spec) and trained(spec, problem, auc(spec))
        history[spec.number] = Trial(spec, "done" if outcome else "failed", outcome)
        elapsed += outcome.seconds if outcome else 0


def kept_throughout(settings, history):
    """Weights are pruned after each plan, so also as the last candidate was still training."""
    candidates = [trial for trial in history if trial.spec.role.is_candidate]
    last = candidates.pop()
    return weights_needed(settings, [*candidates, Trial(last.spec)])


def trained(spec, problem, auc):
    size, epoch = spec.architecture.size(), problem.train_images * spec.architecture.cost
    seconds = min(spec.training.seconds or 1e9, spec.training.epochs * epoch / WORK_A_SECOND)
    images = max(1, round(seconds * WORK_A_SECOND / spec.architecture.cost))
    return Outcome(
        val=Scores(loss=1 - auc, accuracy=auc, balanced_accuracy=auc, auc=auc),
        initial_loss=1,
        parameters=size.parameters,
        multiply_adds=size.multiply_adds,
        epochs=-(-images // problem.train_images),
        kept_epoch=1,
        train_images=images,
        epoch_images=problem.train_images,
        val_patients=problem.val_images,
        train_seconds=seconds,
        seconds=seconds,
    )


def by_start(scores):
    return lambda spec: scores[spec.architecture.published_weights]


def served(settings, history):
    return {trial.spec.architecture.published_weights for trial in members(settings, history)}


@pytest.mark.parametrize(
    ("scores", "team"),
    [
        ((0.9, 0.9, 0.9), {MOBILENET, REGNET, None}),
        ((0.9, 0.89, 0.85), {MOBILENET, REGNET}),
        ((0.8, 0.9, 0.8), {REGNET}),
        ((0.8, 0.8, 0.95), {None}),
        ((None, 0.9, None), {REGNET}),
    ],
)
def test_the_starts_that_keep_up_are_served_together(scores, team):
    assert (
        served(*race(by_start(dict(zip((MOBILENET, REGNET, None), scores, strict=True))))) == team
    )


@pytest.mark.parametrize(("val", "winner"), [(40, MOBILENET), (4000, None)])
def test_a_small_validation_split_cannot_overrule_the_pretrained_start(val, winner):
    scores = by_start({MOBILENET: 0.88, REGNET: 0.89, None: 0.92})
    assert served(*race(scores, summary(val=val), ensemble=False)) == {winner}


@pytest.mark.parametrize(("gain", "is_taken"), [(0.005, False), (0.03, True)])
def test_a_change_is_taken_only_if_it_beats_the_noise(gain, is_taken):
    _, history = race(lambda spec: 0.9 + gain * (spec.number == 4), trials=9)
    assert (4 in {trial.spec.parent for trial in history}) == is_taken


@pytest.mark.parametrize("strategy", ["race", "random-starts"])
@pytest.mark.parametrize("cap", [120_000, 300_000, 560_000])
@pytest.mark.parametrize("minutes", [1, 30])
def test_the_cap_and_the_time_hold(strategy, cap, minutes):
    def auc(spec):
        return 0.85 + 0.1 * Random(spec.seed).random()

    settings, history = race(auc, strategy=strategy, max_parameters=cap, minutes=minutes)
    assert sum(trial.result.parameters for trial in members(settings, history)) <= cap
    assert 0.7 * minutes * 60 < sum(trial.result.seconds for trial in history) <= minutes * 60


@pytest.mark.parametrize(("minutes", "is_kept"), [(3, True), (120, False)])
def test_a_start_that_was_cut_short_is_not_dropped_for_trailing(minutes, is_kept):
    scores = by_start({MOBILENET: 0.865, REGNET: 0.89, None: 0.8})
    data = summary(train=7000, val=1500)
    assert (MOBILENET in served(*race(scores, data, minutes=minutes))) == is_kept


def test_a_finalist_that_falls_behind_is_not_served():
    def auc(spec):
        return 0.75 if spec.stage == "final" and spec.parent == 0 else 0.9

    assert served(*race(auc)) == {MOBILENET, REGNET}


def test_a_slow_learner_does_not_take_the_others_time():
    _, history = race(minutes=2)
    finals = [trial.spec for trial in history if trial.spec.role.is_finalist]
    seconds = {spec.architecture.published_weights: spec.training.seconds for spec in finals}
    assert max(seconds.values()) == seconds[MOBILENET]


@pytest.mark.parametrize(("score", "is_served"), [(0.91, True), (0.89, False)])
def test_short_of_time_random_weights_stay_only_if_they_lead(score, is_served):
    scores = by_start({MOBILENET: 0.9, REGNET: 0.9, None: score})
    slow_from_scratch = race(scores, summary(train=7000), minutes=2, start_stride=1)
    assert (None in served(*slow_from_scratch)) == is_served


def test_more_time_buys_pixels_and_candidates_and_no_more_epochs():
    (_, short), (_, long) = race(minutes=1), race(minutes=60)
    assert long[1].spec.architecture.input > short[1].spec.architecture.input
    assert len(long) > 3 * len(short)
    assert long[-2].spec.training.epochs == short[-2].spec.training.epochs < 20


def test_a_chosen_image_size_holds_for_every_candidate():
    _, history = race(image_size=224, trials=20)
    assert {trial.spec.architecture.input for trial in history} == {(3, 224, 224)}


def test_a_count_bounds_it_and_makes_it_repeatable():
    def auc(spec):
        return 0.8 + 0.2 * Random(spec.seed).random()

    _, history = race(auc, trials=14)
    assert sum(trial.spec.role.is_candidate for trial in history) == 14
    assert lineage(race(auc, trials=14, pick=max)[1]) == lineage(history)


def test_only_the_most_accurate_lets_large_networks_in():
    assert DINO not in served(*race())
    assert DINO in served(*race(size="accurate", minutes=60))


@pytest.mark.parametrize(
    "overrides",
    [{"pretrained": False}, {"max_parameters": 30_000}, {"image_size": 16}],
    ids=str,
)
def test_with_no_pretrained_start_it_is_hill_climbing(overrides):
    settings, history = race(trials=6, **overrides)
    assert (settings.pretrained, settings.trunks) == (False, ())
    assert lineage(history) == lineage(race(trials=6, strategy="hill-climbing", **overrides)[1])


def test_its_controls_and_estimate():
    settings, history = race(trials=5, compare=True, baselines="")
    controls = comparisons(settings, history, 60)
    problem = Problem.of(summary(), settings)
    assert controls["random-search"].strategy == "random-starts"
    [fixed] = plan(controls["start"], problem, [], 0)
    assert (fixed.architecture.weights, fixed.training.rate) == (MOBILENET, settings.trunk_rate)
    assert 60 < estimate_seconds(settings, problem) < 3600


def test_no_change_is_tried_twice_on_one_network():
    _, history = race(trials=10)
    changes = [trial.spec.changes for trial in history if trial.spec.stage == "variant"]
    assert len(set(changes)) == len(changes) == 7


def test_a_variant_trained_alone_keeps_its_recipe():
    _, history = race(trials=40)
    changed = [t.spec for t in history if t.spec.stage == "variant" and t.spec.training.recipe]
    assert {name for spec in changed for name in spec.training.recipe} == {"final_rate", "zoom"}
    for spec in changed:
        settings = resolve("auto", {"model": "start"} | spec.changed_settings())
        problem = Problem.of(summary(), settings).model_copy(update={"found": spec.architecture})
        [alone] = plan(settings, problem, [], 0)
        assert alone.training.rate == spec.training.rate
        assert alone.own_settings(settings).zoom == spec.training.recipe.get("zoom", 0.15)


def test_an_unknown_network_is_refused_with_the_known_ones():
    with pytest.raises(SettingError, match=f"'resnet' is not one of {MOBILENET}"):
        race(trunks="resnet")
