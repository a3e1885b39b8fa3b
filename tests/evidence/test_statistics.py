"""Metrics, intervals, calibration and thresholds, on simulated predictions."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from nas_engine.core.tables import as_csv
from nas_engine.evidence.subgroups import subgroups
from nas_engine.tasks.calibration import fit_calibration
from nas_engine.tasks.cautions import cautions
from nas_engine.tasks.decision import decide, for_target
from nas_engine.tasks.intervals import difference
from nas_engine.tasks.levels import Measurer
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.registry import task_for

TWO = ["no", "yes"]


def cohort(patients, slices, seed, signal=1.2):
    """Two classes. A patient's slices share most of their error."""
    rng, groups = np.random.default_rng(seed), np.arange(patients).repeat(slices)
    labels = (rng.random(patients) < 0.4).astype(int)
    logits = (signal * (labels - 0.5) + rng.normal(size=patients))[groups]
    chance = expit(logits + 0.3 * rng.normal(size=len(groups)))
    return Predictions(np.c_[1 - chance, chance], labels[groups], groups, groups)


def one_each(probabilities, labels):
    rows = np.arange(len(labels))
    return Predictions(np.array(probabilities), np.array(labels), rows, rows)


def estimates(level):
    return level.metrics | {
        f"{name} {each.name}": value
        for each in level.classes
        for name, value in each.metrics.items()
    }


@pytest.mark.parametrize("classes", [2, 4])
def test_every_resample_agrees_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=200)
    labels = groups % classes
    # Rounded, so that scores tie.
    chances = softmax((rng.normal(size=(200, classes)) + np.eye(classes)[labels]).round(), 1)
    measurer = Measurer(Predictions(chances, labels, groups, groups), list("abcd"[:classes]), None)
    answers, resamples = chances.argmax(1), measurer.resamples
    for column in (0, 1, 500):
        weight = {"sample_weight": resamples.weights[resamples.patient_of, column].astype(float)}
        expected = {
            "accuracy": metrics.accuracy_score(labels, answers, **weight),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, answers, **weight),
            "mcc": metrics.matthews_corrcoef(labels, answers, **weight),
            "sensitivity": metrics.recall_score(labels, answers, average=None, **weight),
            "ppv": metrics.precision_score(labels, answers, average=None, **weight),
            "specificity": [
                metrics.recall_score(labels != c, answers != c, **weight) for c in range(classes)
            ],
            "npv": [
                metrics.precision_score(labels != c, answers != c, **weight) for c in range(classes)
            ],
        }
        for name, value in expected.items():
            assert measurer.rates[name][..., column] == pytest.approx(value), name
        for label in range(classes):
            scorers = metrics.roc_auc_score, metrics.average_precision_score
            wanted = [scorer(labels == label, chances[:, label], **weight) for scorer in scorers]
            assert [each[column] for each in resamples.ranking(label)] == pytest.approx(wanted)
    found = measurer.level().metrics
    assert found["log_loss"].value == pytest.approx(metrics.log_loss(labels, chances))
    assert found["brier"].value == pytest.approx(metrics.brier_score_loss(labels, chances))


def test_copying_each_slice_ten_times_narrows_no_interval():
    rows = cohort(30, 3, seed=1)
    copied = rows.where(np.arange(len(rows)).repeat(10))
    for level in (lambda each: each, Predictions.patients):
        once, tenfold = (estimates(Measurer(level(e), TWO, None).level()) for e in (rows, copied))
        for name, estimate in once.items():
            assert dict(tenfold[name]) == pytest.approx(dict(estimate), abs=1e-5), name


@pytest.mark.parametrize("patients", [15, 80])
def test_intervals_cover_the_truth_about_95_times_in_100(patients, monkeypatch):
    monkeypatch.setattr("nas_engine.tasks.resampling.RESAMPLES", 200)
    truth = estimates(Measurer(cohort(60_000, 1, seed=10**6), TWO, None).level())
    covered = {name: [] for name in truth}
    for seed in range(400):
        for name, found in estimates(
            Measurer(cohort(patients, 5, seed), TWO, None).level()
        ).items():
            if found:
                covered[name].append(found.low <= truth[name].value <= found.high)
    shares = {name: round(np.mean(hits), 3) for name, hits in covered.items()}
    assert all(0.9 <= share <= 0.985 for share in shares.values()), shares
    assert np.mean(list(shares.values())) == pytest.approx(0.95, abs=0.02)


def test_a_paired_difference_covers_the_truth_and_is_tighter_than_two_intervals():
    covered, tighter = [], []
    for seed in range(200):
        rows = cohort(60, 1, seed)
        logits = np.log(rows.probabilities[:, 1] / rows.probabilities[:, 0])
        noises = np.random.default_rng([seed, 1]).normal(0, 0.4, (2, 60))
        pair = [
            Measurer(one_each(np.c_[1 - p, p], rows.labels), TWO, None)
            for p in expit(logits + noises)
        ]
        first, second = (each.ranking()["auc"] for each in pair)
        gap = difference(first, second, np.array([each.resampled_ranking[0] for each in pair]))
        covered.append(gap.low <= 0 <= gap.high)
        tighter.append(gap.high - gap.low < first.high - first.low)
    assert 0.92 <= np.mean(covered) <= 0.99 and np.mean(tighter) > 0.9


def test_a_perfect_score_on_few_patients_has_a_wide_interval():
    found = Measurer(
        one_each([[0.9, 0.1]] * 5 + [[0.2, 0.8]] * 3, [0] * 5 + [1] * 3), TWO, None
    ).level()
    assert found.metrics["auc"].value == 1 and found.metrics["auc"].low < 0.6
    assert found.classes[1].metrics["sensitivity"].low < 0.5


def test_what_cannot_be_computed_is_undefined():
    found = estimates(Measurer(one_each([[0.9, 0.1]] * 4, [0] * 4), TWO, None).level())
    undefined = {name for name, value in found.items() if value is None}
    assert undefined == {
        *("auc", "average_precision", "balanced_accuracy", "mcc"),
        *("sensitivity yes", "ppv yes", "specificity no", "npv no"),
    }


def test_a_good_accuracy_cannot_hide_a_poor_sensitivity():
    answers, labels = [0] * 40 + [1] * 4 + [0] * 7, [0] * 40 + [1] * 11
    level = Measurer(one_each(np.eye(2)[answers], labels), ["ill", "control"], None).level()
    said = " ".join(cautions(level, "patient"))
    assert "accuracy of 86% hides a sensitivity of 36% for “control”" in said
    assert "only 11 of “control”" in said


def test_a_patient_is_the_mean_of_their_scans_however_many_slices_each_has():
    chance = np.array([0.0, 0.0, 0.0, 1.0, 0.3])
    rows = Predictions(
        np.c_[1 - chance, chance], *np.array([[1, 1, 1, 1, 0], [7] * 5, [0, 0, 0, 1, 2]])
    )
    assert rows.patients().probabilities[:, 1].tolist() == [0.3, 0.5] and rows.patient_count == 1


@pytest.mark.parametrize(("count", "tolerance"), [(5000, 0.02), (12, 0.1)])
def test_calibration_undoes_rebalancing_and_overconfidence(count, tolerance):
    rng = np.random.default_rng(0)
    labels = (rng.random(count + 5000) < 0.1).astype(int)
    evidence = 1.5 * (rng.normal(size=len(labels)) + 1.5 * (labels - 0.5))
    honest, inflated = expit(evidence + np.log(1 / 9)), expit(1.5 * evidence)
    raw, expected = np.c_[1 - inflated, inflated], np.log([3, 1 / 3])
    calibration = fit_calibration(
        raw[:count], np.eye(2)[labels[:count]], np.ones(count), expected, "softmax"
    )
    assert inflated.mean() > 0.28
    assert np.abs(calibration.apply(raw)[:, 1] - honest)[count:].mean() < tolerance


@pytest.mark.parametrize("target", [0.5, 0.9, 1])
def test_a_threshold_reaches_its_sensitivity_and_no_more(target):
    rows = cohort(300, 1, seed=2)
    decision = for_target(rows.probabilities, rows.labels, 1, target)
    found = decide(rows.probabilities, decision)[rows.labels == 1]
    assert target <= found.mean() < target + 1 / len(found)


@pytest.mark.parametrize(
    ("classes", "positive"), [(["Normal", "pneumonia"], 1), (["0", "1"], 1), (["AL", "ATTR"], 0)]
)
def test_the_default_threshold_is_the_share_of_the_class_to_find(classes, positive):
    labels, rows = np.repeat([0, 1], [200, 800]), np.arange(1000)
    decision = task_for(classes).default_decision(
        Predictions(np.eye(2)[labels], labels, rows, rows)
    )
    assert decision.positive == positive
    assert decision.threshold == pytest.approx([0.2, 0.8][positive], abs=0.001)


def test_columns_are_grouped_as_people_type_them():
    rows = cohort(120, 1, seed=3)
    cells = [
        {
            "sex": ["Male", "male ", "F", ""][n % 4],
            "age": f"{20 + n // 2},5",
            "id": f"x{n}",
            "site": "A",
        }
        for n in range(120)
    ]
    found = [
        (each.column, each.value, each.patients)
        for each in subgroups(rows, cells, task_for(TWO), None)
    ]
    assert found[:3] == [("sex", "F", 30), ("sex", "Male", 60), ("sex", "(not given)", 30)]
    assert [(column, count) for column, _, count in found[3:]] == [
        ("age", n) for n in (30, 30, 28, 32)
    ]
    assert found[4][1] == "35.5 to under 50.5"


def test_cells_that_look_like_formulas_stay_text():
    text = as_csv(["=a"], [["+1", " @x", "-2+3", "plain", -0.5]])
    assert text.splitlines() == ['"\'=a"', '"\'+1","\' @x","\'-2+3","plain",-0.5']
