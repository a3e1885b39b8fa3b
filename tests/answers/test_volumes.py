"""A volume is one scan, however many slices it has: in selection, calibration and every score."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss

import nas_engine
from nas_engine.tasks.classes import Classes
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.registry import task_for
from nas_engine.training.data import load_training_data
from tests.data import samples
from tests.support import TINY

SLICES = 12


def weak_slices(count, prevalence, rng):
    """Calibrated slices that each say little, and every volume's true probability."""
    labels, prior = (rng.random(count) < prevalence).astype(int), np.log(1 / (1 / prevalence - 1))
    evidence = 0.6 * (rng.normal(size=(count, SLICES)) + 0.6 * (labels[:, None] - 0.5))
    chance, cases = expit(evidence + prior).ravel(), np.arange(count).repeat(SLICES)
    slices = Predictions(np.c_[1 - chance, chance], labels[cases], cases, cases)
    return slices, expit(evidence.sum(1) + prior)


@pytest.mark.parametrize("prevalence", [0.5, 0.15])
@pytest.mark.parametrize(("patients", "tolerance"), [(2000, 0.03), (60, 0.09)])
def test_a_volumes_probability_means_what_it_says(prevalence, patients, tolerance):
    rng = np.random.default_rng(0)
    val, _ = weak_slices(patients, prevalence, rng)
    new, truth = weak_slices(2000, prevalence, rng)
    means = new.scans().probabilities
    calibrated = task_for(["a", "b"]).volume_calibration(val.scans()).apply(means)
    assert np.abs(means[:, 1] - truth).mean() > 0.12
    assert np.abs(calibrated[:, 1] - truth).mean() < tolerance


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Volumes of 3 to 9 slices. Class b's are slightly brighter, as each slice barely shows."""
    root, rng = tmp_path_factory.mktemp("dim"), np.random.default_rng(0)
    rows = ["file,label,patient,split"]
    for number in range(72):
        shape, label = (3 + number % 7, 16, 16), number % 2
        values = rng.normal(size=shape) + rng.normal(label, size=(shape[0], 1, 1))
        samples.nifti(root / f"{number}.nii", values.astype(np.float32))
        rows.append(f"{number}.nii,{'ab'[label]},p{number},{('train', 'val', 'test')[number % 3]}")
    (root / "labels.csv").write_text("\n".join(rows))
    return root


def trained(cohort, out, **settings):
    given = TINY | {"final_epochs": 8, "average_flips": False, "whole_scans": False} | settings
    return nas_engine.train_network(cohort, out, "start", test=True, quiet=True, **given)


def test_the_result_counts_scans_as_they_are_served(cohort, tmp_path):
    run = trained(cohort, tmp_path / "run")
    assert run.model.card.volume_calibration.scale > 1
    losses = {"val": run.result["best"]["val_loss"], "test": run.result["test"]["loss"]}
    for first, split in enumerate(losses, 1):
        numbers = np.arange(first, 72, 3)
        said = [run.model.predict(cohort / f"{n}.nii")["probabilities"]["b"] for n in numbers]
        assert losses[split] == pytest.approx(log_loss(numbers % 2, said), abs=1e-4)
    brier = pytest.approx(brier_score_loss(numbers % 2, said), abs=1e-4)
    assert run.result["test"]["brier"] == brier
    assert run.evaluate(test=True).patient_level.metrics["brier"].value == brier


@pytest.mark.parametrize(("score_slices", "rows"), [(False, 24), (True, 140)])
def test_trials_are_compared_on_volumes_unless_a_protocol_says_slices(
    cohort, tmp_path, monkeypatch, score_slices, rows
):
    counts, scores = [], Classes.scores

    def counting(self, found, decision=None):
        counts.append(len(found))
        return scores(self, found, decision)

    monkeypatch.setattr(Classes, "scores", counting)
    trained(cohort, tmp_path / "run", score_slices=score_slices, final_epochs=1)
    assert counts[0] == rows and counts[-1] == 24


def test_a_short_run_validates_on_some_slices_of_every_volume(cohort, tmp_path):
    trained(cohort, tmp_path / "run", final_epochs=1)
    data = load_training_data(tmp_path / "run/prepared", torch.device("cpu"))
    cases = data.known.cases[data.validating_on(50).val]
    assert 50 <= len(cases) <= 52 and set(cases) == set(data.known.cases[data.val])
    assert data.validating_on(140) is data
