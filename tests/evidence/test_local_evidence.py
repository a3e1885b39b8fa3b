"""Evidence from the command line."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from nas_engine.serving.heat_map import importance
from nas_engine.tasks.registry import task_for
from tests.evidence.support import HOSTILE, SMALL, report_of
from tests.support import TINY, Refused, as_options, embedded_tables, lineage
from webapp.demo.cohorts import LESIONS


def test_changing_test_labels_changes_nothing_in_a_search(run, data, mednas, tmp_path):
    sheet = data / "labels.csv"
    swap = {",regular,test": ",irregular,test", ",irregular,test": ",regular,test"}
    sheet.write_text(re.sub("|".join(swap), lambda found: swap[found[0]], sheet.read_text()))
    other = mednas("search", data, "--out", tmp_path / "other", *SMALL)
    first = json.loads((run / "result.json").read_text())
    assert (lineage(other["trials"]), other["best"]) == (lineage(first["trials"]), first["best"])
    models = [folder / "model" for folder in (run, tmp_path / "other")]
    assert len({(model / "model.onnx").read_bytes() for model in models}) == 1
    cards = [json.loads((model / "model.json").read_text()) for model in models]
    assert [key for key in cards[0] if cards[0][key] != cards[1][key]] == ["data_fingerprint"]


def test_the_test_split_is_opened_on_request_and_every_model_is_counted(
    run, data, mednas, tmp_path
):
    assert "has not been scored on its test split" in report_of(mednas, run)
    assert mednas("evaluate", run, "--json")["split"] == "val"
    assert not (run / "evaluations/test").exists()
    for _ in range(2):
        found = mednas("evaluate", run, "--test", "--json")
        assert (found["models_scored"], found["patients"], found["images"]) == (1, 20, 40)
    kept = json.loads((run / "result.json").read_text())["test"]
    assert kept["accuracy"] == pytest.approx(found["image_level"]["metrics"]["accuracy"]["value"])
    # Renaming a class makes other data, but not another test split.
    renamed = ["--seed", 1, "--set", "class_renames=regular=benign", "--test"]
    again = mednas("search", data, "--out", tmp_path / "again", *SMALL, *renamed)
    assert again["test"]["models_scored"] == 2
    assert "2 models have been scored on this data" in mednas("evaluate", run, "--test")


def test_the_report_stands_alone_and_keeps_text_as_text(run, mednas):
    mednas("evaluate", run, "--test")
    report = report_of(mednas, run)
    assert not re.findall(r'(?:src|href)="(?!data:|#)', report) and "<script" not in report
    assert "<img" not in report and "=&lt;img src=x&gt;" in report and report.count("<svg") == 15
    assert "found by hill climbing" in report and "3 candidates" in report
    tables = embedded_tables(report)
    assert {row["group"] for row in tables["test-subgroups"]} == {"north", f"'{HOSTILE}"}
    assert {row["split"] for row in tables["test-predictions"]} == {"Test split"}
    untrained = {row["title"]: row for row in tables["test-comparisons"]}["VGG16"]
    assert untrained["parameters"] and not untrained["AUC value"]
    assert "data:image/png" in report_of(mednas, run, "--images")


def test_a_chosen_threshold_holds_in_predictions_and_the_report(run, data, mednas):
    assert "sensitivity of 100%" in mednas(
        "threshold", run, "--class", "REGULAR", "--sensitivity", 1
    )
    rows = embedded_tables(report_of(mednas, run))["val-predictions"]
    answers = mednas("predict", run / "model", *(data / row["file"] for row in rows), "--json")
    assert [each["label"] for each in answers] == [row["answer"] for row in rows]
    assert {row["answer"] for row in rows if row["true class"] == "regular"} == {"regular"}
    assert "changed after" not in mednas("evaluate", run, "--test")
    mednas("threshold", run, "--reset")
    assert "threshold was changed after" in mednas("evaluate", run, "--test")
    with pytest.raises(Refused, match=r"95% as 0\.95"):
        mednas("threshold", run, "--sensitivity", 95)


def test_upsampling_leaves_no_inflated_probabilities(mednas, tmp_path):
    """Pure noise, one picture in ten of the rare class: the honest answer is always 10%."""
    noise = np.random.default_rng(0).integers(0, 255, (600, 16, 16), np.uint8)
    np.savez(
        data := tmp_path / "noise.npz", train_images=noise, train_labels=1 * (np.arange(600) < 60)
    )
    options = ["--model", "start", "--set", "upsample=true", *as_options(TINY)]
    mednas("train", data, "--out", tmp_path / "run", *options)
    answers = mednas("predict", tmp_path / "run/model", data, "--json")
    assert np.mean([each["probabilities"]["1"] for each in answers]) == pytest.approx(0.1, abs=0.03)


def test_another_dataset_is_scored_without_the_patients_that_the_model_has_met(
    run, data, mednas, tmp_path
):
    LESIONS.write(tmp_path / "other.zip", patients=20, seed=9)
    ZipFile(tmp_path / "other.zip").extractall(other := tmp_path / "other")
    sheet = (other / "labels.csv").read_text()
    (other / "labels.csv").write_text(sheet.replace(",irregular", ",Odd").replace(",reg", ",REG"))
    # A training picture, enlarged and compressed, among another patient's.
    known = Image.open(data / "images/synthetic-0-0.png").resize((96, 96))
    known.save(other / "images/synthetic-3-1.png", "JPEG", quality=95)
    with pytest.raises(Refused, match="no class Odd"):
        mednas("evaluate", run, "--data", other)
    found = mednas("evaluate", run, "--data", other, "--map", "odd=irregular", "--json")
    assert found["overlap"] == ["images/synthetic-3-0.png", "images/synthetic-3-1.png"]
    assert (found["patients"], found["models_scored"]) == (19, 1)
    assert any("patient ids also occur" in caution for caution in found["cautions"])
    assert "External dataset other" in report_of(mednas, run)


def test_many_scans_give_a_table_with_a_reason_for_each_refusal(run, data, mednas, tmp_path):
    Image.new("RGB", (30, 30), (9, 9, 9)).save(data / "images/blank.png")
    Image.open(data / "images/synthetic-0-0.png").convert("L").save(data / "images/grey.png")
    with pytest.raises(Refused, match="2 got no answer"):
        mednas("predict", run / "model", data, "--csv", tmp_path / "answers.csv")
    _, blank, grey, *rest = (tmp_path / "answers.csv").read_text().splitlines()
    assert "it is blank" in blank and "it is grey" in grey and len(rest) == 160


def test_a_photograph_is_refused_by_a_grey_model_but_a_marked_scan_is_not(
    mednas, hearts, picture, tmp_path
):
    mednas("train", hearts, "--out", tmp_path / "run", "--model", "start", *as_options(TINY))
    with pytest.raises(Refused, match="colour picture, but the model was trained on grey"):
        mednas("predict", tmp_path / "run/model", picture)
    marked = Image.open(ZipFile(hearts).extract("images/synthetic-1-0.png", tmp_path)).convert(
        "RGB"
    )
    marked.paste("red", (0, 0, 2, 2))
    marked.save(scan := tmp_path / "marked.png")
    mednas("predict", tmp_path / "run/model", scan, "--heat-map", tmp_path / "heat.png")
    assert Image.open(tmp_path / "heat.png").size == (256, 256)


def test_the_heat_map_finds_what_decides():
    class Corner:
        task = task_for(["a", "b"])

        def probabilities(self, images):
            chance = images[:, :4, -4:].mean((1, 2, 3)) / 300 + 0.01
            return np.c_[1 - chance, chance]

    image = np.zeros((28, 28, 1), np.uint8)
    image[:4, -4:] = image[-4:, :4] = 255
    heat = importance(Corner(), image, "b")
    assert heat.argmax() == 6 and abs(heat[6, 0]) < 1e-6


def test_a_run_from_before_calibration_still_opens(run, data, mednas, picture):
    card = json.loads((run / "model/model.json").read_text())
    first = ("notice", "classes", "preprocessing", "members", "data_fingerprint", "val")
    del card["preprocessing"]["takes_grey"]
    (run / "model/model.json").write_text(
        json.dumps({"format_version": 1} | {k: card[k] for k in first})
    )
    (run / "manifest.json").unlink()
    [answer] = mednas("predict", run / "model", picture, "--json")
    assert answer["label"] == max(answer["probabilities"], key=answer["probabilities"].get)
    with pytest.raises(Refused, match="Repeat its command"):
        mednas("report", run)
    mednas("search", data, "--out", run, *SMALL)
    assert "probabilities were not calibrated" in report_of(mednas, run)
