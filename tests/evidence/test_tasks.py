"""Findings, grades and numbers, from training to the report."""

import json
import re
import runpy
import sys

import numpy as np
import pytest
import torch
from sklearn import metrics

import nas_engine
from nas_engine.serving.classifier import load_classifier
from nas_engine.tasks.target import Target
from nas_engine.training.losses import LOSSES
from tests.data import samples
from tests.support import TINY, embedded_tables

OPTIONS = {
    "multi-label": {"label_column": "bright,red"},
    "ordinal": {"label_column": "grade"},
    "regression": {"label_column": "level"},
}
GRADES = ["none", "mild", "moderate", "severe"]


def cohort(root, count, seed):
    rng, rows = np.random.default_rng(seed), ["file,bright,red,grade,level"]
    for number in range(count):
        level, red = rng.uniform(0, 1), number % 2
        pixels = 50 + 100 * level + rng.normal(0, 15, (16, 16, 3)) + [40 * red, 0, -40 * red]
        samples.picture(root / f"{number}.png", pixels.clip(0, 255).astype(np.uint8))
        bright = "" if number % 7 == 0 else int(level > 0.6)
        rows.append(f"{number}.png,{bright},{red},{GRADES[int(4 * level)]},{900 + 50 * level:.2f}")
    samples.sheet(root / "labels.csv", *rows)
    return root


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("levels"), 240, seed=0)


@pytest.fixture(scope="module", params=OPTIONS)
def run(request, data, tmp_path_factory):
    given = TINY | OPTIONS[request.param] | {"task": request.param, "brightness": 0, "tint": 0}
    given |= {"final_epochs": 12, "start_filters": 8, "head": "average", "test_share": 0.25}
    out = tmp_path_factory.mktemp("task") / "run"
    return nas_engine.run_search(data, out, trials=2, test=True, quiet=True, **given)


def expected_scores(task, rows):
    """By scikit-learn, from the table of predictions."""
    answers = [row["answer"] for row in rows]
    truths = [row.get("truth") or row["true class"] for row in rows]
    if task == "regression":
        pair = np.array([truths, answers], float)
        return {"mae": metrics.mean_absolute_error(*pair), "r2": metrics.r2_score(*pair)}
    if task == "ordinal":
        truth, said = (np.array(list(map(GRADES.index, each))) for each in (truths, answers))
        chances = np.array([[row[f"probability of {g}"] for g in GRADES] for row in rows], float)
        aucs = [metrics.roc_auc_score(truth >= k, chances[:, k:].sum(1)) for k in (1, 2, 3)]
        return {
            "kappa": metrics.cohen_kappa_score(truth, said, weights="quadratic"),
            "auc": np.mean(aucs),
        }
    aucs = []
    for name in ("bright", "red"):
        known = [row for row in rows if f"{name}?" not in row["truth"]]
        chances = [float(row[f"probability of {name}"]) for row in known]
        aucs.append(metrics.roc_auc_score([name in row["truth"] for row in known], chances))
    return {"auc": np.mean(aucs)}


def test_it_learns_and_its_scores_agree_with_scikit_learn(run):
    task, report = run.result["task"], run.report(images=True).read_text()
    expected = expected_scores(task, embedded_tables(report)["test-predictions"])
    level = run.evaluate(test=True).patient_level
    for name, value in expected.items():
        tolerance = 0.05 if task == "regression" else 1e-4  # a number's answer is rounded
        assert run.result["test"][name] == pytest.approx(value, abs=tolerance)
        assert level.metrics[name].value == pytest.approx(value, abs=tolerance)
        assert level.metrics[name].low <= level.metrics[name].value <= level.metrics[name].high
    assert expected.get("r2", expected.get("auc")) > 0.85
    shown = {
        "multi-label": ">bright<",
        "ordinal": "at least moderate",
        "regression": "Bland-Altman",
    }
    assert shown[task] in report and "Beside simple rivals" in report
    assert re.search(r"test (auc|kappa|mae)", repr(run))


def test_onnx_torch_and_the_cards_code_agree(run, data, tmp_path, monkeypatch, capsys):
    model, scan = run.model, data / "3.png"
    answer = model.predict(scan, heat_map=tmp_path / "heat.png")
    served = list(answer["probabilities"].values()) or [answer["value"]]
    in_torch = load_classifier(model.folder)(torch.from_numpy(model.prepare(scan)))
    assert in_torch[0].tolist() == pytest.approx(served, rel=1e-4, abs=1e-5)
    code = re.findall(r"```python\n(.*?)```", (model.folder / "README.md").read_text(), re.S)[0]
    (tmp_path / "predict.py").write_text(code)
    monkeypatch.chdir(model.folder)
    monkeypatch.setattr(sys, "argv", ["predict.py", str(scan)])
    runpy.run_path(str(tmp_path / "predict.py"), run_name="__main__")
    printed = json.loads(capsys.readouterr().out)
    assert printed.pop("label", answer["label"]) == answer["label"]
    [(name, value)] = printed.items()
    assert value == pytest.approx(answer[name], rel=1e-4, abs=1e-5)


def test_another_dataset_is_scored_for_the_same_task(run, tmp_path):
    task = run.result["task"]
    found = run.evaluate(cohort(tmp_path, 40, seed=1), **OPTIONS[task])
    metrics = found.patient_level.metrics
    assert found.scans == 40 and (metrics.get("r2") or metrics["auc"]).value > 0.8
    if task != "ordinal":
        with pytest.raises(nas_engine.InputError, match=f"The model's task is {task}"):
            run.evaluate(tmp_path, label_column="grade", task="classes")


def test_only_findings_have_thresholds_to_set(run):
    if run.result["task"] != "multi-label":
        with pytest.raises(nas_engine.InputError, match="no threshold to set"):
            run.set_threshold(0.9)
        return
    before = run.model.card.decision.cutoffs
    assert "specificity of 100%" in run.set_threshold(label="Bright", specificity=1)
    assert run.model.card.decision.cutoffs[1] == before[1]
    assert run.evaluate().patient_level.classes[0].metrics["specificity"].value == 1


def test_a_finding_that_is_not_known_teaches_nothing():
    logits = torch.zeros(2, 2, requires_grad=True)
    LOSSES["multi-label"](logits, torch.tensor([[1, np.nan], [0, 1]]), Target()).backward()
    assert logits.grad.sign().tolist() == [[-1, 0], [1, -1]]
