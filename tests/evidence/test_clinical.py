"""Calibration figures, the decision curve, shortcuts and unfamiliar scans."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import nas_engine
from nas_engine.tasks.clinical import net_benefit
from nas_engine.tasks.decision import decide, for_target
from nas_engine.tasks.levels import Measurer
from nas_engine.tasks.predictions import Predictions
from tests.data import samples
from tests.evidence.support import cohort
from tests.support import TINY, Refused
from webapp.demo.cohorts import HEARTS, LESIONS


def risks(count, seed, slope=0.6, shift=-0.5):
    rng, rows = np.random.default_rng(seed), np.arange(count)
    said = expit(rng.normal(0, 2, count))
    labels = rng.random(count) < expit(slope * logit(said) + shift)
    return Predictions(np.c_[1 - said, said], labels.astype(int), rows, rows)


def summary(rows):
    return Measurer(rows, ["no", "yes"], None).calibration()["yes"]


def test_the_calibration_figures_agree_with_their_definitions():
    rows = risks(400, seed=0)
    found, logits = summary(rows), logit(rows.probabilities[:, 1:])
    fitted = LogisticRegression(C=1e12, tol=1e-10).fit(logits, rows.labels)
    assert found["slope"].value == pytest.approx(fitted.coef_.item(), abs=1e-4)
    # The intercept is the shift of the log odds at which as many are expected as observed.
    assert expit(logits + found["intercept"].value).sum() == pytest.approx(rows.labels.sum())
    ratio = rows.labels.sum() / rows.probabilities[:, 1].sum()
    assert found["observed_over_expected"].value == pytest.approx(ratio, rel=1e-5)


def test_their_intervals_cover_a_calibrated_model():
    found = [summary(risks(120, seed, slope=1, shift=0)) for seed in range(100)]
    for name, truth in {"slope": 1, "intercept": 0, "observed_over_expected": 1}.items():
        assert np.mean([each[name].low <= truth <= each[name].high for each in found]) >= 0.9


def test_separated_classes_have_no_slope():
    said, rows = np.array([0.1, 0.2, 0.8, 0.9]), np.arange(4)
    assert summary(Predictions(np.c_[1 - said, said], rows // 2, rows, rows))["slope"] is None


def test_net_benefit_follows_a_worked_example():
    """Of 10, 3 true and 2 false positives at 20%: 3/10 - 2/10 x 0.2/0.8."""
    said = np.array([0.9, 0.5, 0.2, 0.1, 0.6, 0.3, 0.1, 0.1, 0.1, 0.1])
    thresholds, benefit = net_benefit(np.arange(10) < 4, said)
    assert benefit[thresholds == 0.2] == pytest.approx(0.25)


@pytest.mark.parametrize("target", [0.5, 0.9, 1])
def test_a_threshold_reaches_its_specificity_and_no_more(target):
    rows = risks(300, seed=2)
    decision = for_target(rows.probabilities, rows.labels, 1, specificity=target)
    passed = decide(rows.probabilities, decision)[rows.labels == 0] == 0
    assert target <= passed.mean() < target + 1 / len(passed)


def test_a_label_that_follows_the_source_or_the_size_is_told_and_scored_within(tmp_path):
    def edit(number, row):
        clinic = "hill" if (number % 2 == 0) != (number % 10 > 7) else "lake"
        return row | {"hospital": clinic, "scanner": "AB"[number // 2 % 2], "sex": "FM"[number % 2]}

    data = cohort(tmp_path / "data", 200, 0, edit)
    for number in range(0, 100, 2):
        for picture in data.glob(f"images/synthetic-{number}-*"):
            Image.open(picture).resize((60, 60)).save(picture)
    told = [line for line in samples.imported(data).problems if "The label follows" in line]
    assert [line.split(":")[0][22:] for line in told] == [
        "hospital",
        "image size",
        "file size in kB",
    ]
    assert "of “hill”" in told[0] and "of “lake”" in told[0]
    run = nas_engine.train_network(data, tmp_path / "run", "start", quiet=True, **TINY)
    found = run.evaluate(test=True)
    assert any("follows the hospital" in caution for caution in found.cautions)
    groups = {(each.column, each.value): each for each in found.subgroups}
    assert groups["image size", "48×48"].metrics["auc"] and groups["hospital", "hill"].metrics
    assert all(not each.metrics for each in groups.values() if each.patients < 10)


@pytest.fixture(scope="module")
def grey_run(hearts, tmp_path_factory):
    out = tmp_path_factory.mktemp("familiar") / "run"
    return nas_engine.train_network(hearts, out, "start", quiet=True, **TINY | {"image_size": 32})


def grey_cohort(folder, source, patients):
    source.write(archive := folder.with_suffix(".zip"), patients, seed=5)
    shutil.unpack_archive(archive, folder)
    for picture in folder.glob("images/*"):
        Image.open(picture).convert("L").save(picture)
    return folder


def test_only_unfamiliar_scans_are_refused(grey_run, tmp_path):
    own, other = (grey_cohort(tmp_path / c.classes[0], c, 50) for c in (HEARTS, LESIONS))
    assert len(grey_run.model.predict_many(own, quiet=True).refused) <= 1
    assert len(grey_run.model.predict_many(other, quiet=True).refused) == 100
    answers = grey_run.model.predict_many(other, anyway=True, quiet=True)
    assert all("should not be trusted" in each["notes"][0] for each in answers)
    found = grey_run.evaluate(other, classes={"regular": "even", "irregular": "patchy"})
    assert (found.scans, found.unfamiliar) == (100, 100) and "(100.0%)" in " ".join(found.cautions)


def test_the_command_gives_an_error_entry_unless_told_anyway(grey_run, tmp_path, mednas, capsys):
    scan = samples.picture(tmp_path / "noise.png", samples.noise(0, (48, 48)))
    with pytest.raises(Refused, match="looks unlike"):
        mednas("predict", grey_run.path / "model", scan, "--json")
    assert json.loads(capsys.readouterr().out)[0].keys() == {"file", "error"}
    assert "label" in mednas("predict", grey_run.path / "model", scan, "--anyway", "--json")[0]
