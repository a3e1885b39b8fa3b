import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from rich import console

import nas_engine
from nas_engine import InputError
from nas_engine.api import datasets, watching
from nas_engine.evidence.ledger import open_ledger
from tests.data import samples
from tests.support import TINY, as_options, lineage
from webapp.demo.cohorts import LESIONS

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
SMALL = TINY | {"trials": 2}


@pytest.fixture(autouse=True)
def own_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDNAS_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="module")
def finished(lesions, tmp_path_factory):
    return nas_engine.run_search(lesions, tmp_path_factory.mktemp("api"), **SMALL).path


@pytest.fixture
def run(finished, tmp_path):
    return nas_engine.open_run(shutil.copytree(finished, tmp_path / "copy"))


def modules_after(code, *arguments):
    script = f"import sys, nas_engine; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    )


def test_the_example_in_the_docs_runs(lesions, picture, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(lesions, "scans.zip")
    shutil.copy(picture, "lesion.png")
    LESIONS.write(tmp_path / "new-scans.zip", patients=3, seed=5)
    [example] = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)
    assert "minutes=5" in example
    exec(example.replace("minutes=5", "minutes=0.1"), names := {})
    assert names["auc"].low <= names["auc"].value <= names["auc"].high
    assert names["answer"]["label"] in ("regular", "irregular")
    assert len(Path("answers.csv").read_text().splitlines()) == 1 + 6
    assert Path("run/report.html").exists() and not Path("run/evaluations/test").exists()
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("160 scans", "This model", "by patient"))


def test_every_public_name_is_there_and_documented():
    for name in set(nas_engine.__all__) - {"NOTICE"}:
        assert getattr(nas_engine, name).__doc__ and name in PAGE.read_text(encoding="utf-8")


def test_the_package_and_the_command_load_nothing_slow():
    assert not modules_after("import webapp.cli") & {"numpy", "pydantic", "django", "torch"}


def test_predicting_loads_no_torch(finished, picture, lesions):
    code = "m = nas_engine.load_model(sys.argv[1]); m.predict_many(sys.argv[2:]); repr(m)"
    loaded = modules_after(code, finished / "model", picture, lesions)
    assert "onnxruntime" in loaded and not loaded & {"torch", "sklearn", "django", "webapp"}


def test_the_command_resumes_what_python_began(run, mednas, lesions, tmp_path, monkeypatch):
    def interrupt(self, trial):
        if trial.spec.number == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(watching.Narrator, "trial_ends", interrupt)
        nas_engine.run_search(lesions, tmp_path / "run", **SMALL)
    with pytest.raises(InputError, match="no model yet"):
        nas_engine.open_run(tmp_path / "run")
    resumed = mednas("search", lesions, "--out", tmp_path / "run", *as_options(SMALL), "--json")
    assert lineage(resumed["trials"]) == lineage(run.result["trials"])
    monkeypatch.delattr("nas_engine.training.trial.run_trial")
    assert nas_engine.run_search(lesions, tmp_path / "run", **SMALL).result == resumed


def test_a_folder_used_again_trains_on_the_new_data(lesions, hearts, tmp_path):
    for data, classes in ((lesions, 2), (hearts, 3)):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        run = nas_engine.train_network(data, tmp_path / "run", "start", **TINY)
        assert len(run.model.classes) == classes


def test_keywords_are_settings_and_import_options(lesions, tmp_path):
    values = {"seed": np.int64(3), "image_size": (16, 24), "class_renames": {"regular": "benign"}}
    run = nas_engine.train_network(lesions, tmp_path / "run", "start", epochs=1, **TINY | values)
    settings = run.result["settings"]
    assert (settings["seed"], settings["image_size"], settings["final_epochs"]) == (3, [16, 24], 1)
    assert "benign" in run.model.classes


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"minute": 1}, "Did you mean minutes"),
        ({"label_colum": "dx"}, "Did you mean label_column"),
        ({"settings": {"out": "elsewhere"}}, "out: there is no such setting"),
        ({"seed": -1}, "seed: -1 is not allowed"),
    ],
)
def test_a_bad_keyword_is_named(lesions, tmp_path, keywords, message):
    with pytest.raises(InputError, match=message):
        nas_engine.run_search(lesions, tmp_path / "run", **keywords)
    assert not (tmp_path / "run").exists()


def test_test_scores_enter_the_servers_ledger(run, lesions, tmp_path):
    assert run.evaluate().models_scored is None and "test" not in run.result
    assert run.evaluate(test=True).models_scored == 1
    assert (tmp_path / "home").stat().st_mode & 0o777 == 0o700
    other = nas_engine.train_network(lesions, tmp_path / "other", "start", test=True, **TINY)
    assert other.result["test"]["models_scored"] == 2 and "test auc" in repr(other)
    assert open_ledger().count(nas_engine.check_data(lesions)["test_fingerprint"]) == 2
    with pytest.raises(InputError, match="either test=True"):
        run.evaluate(lesions, test=True)


def test_a_loaded_model_follows_a_new_threshold(run):
    model = run.model
    default, chosen = model.card.rule, run.set_threshold(1, "regular")
    assert default != chosen and chosen in repr(model)
    assert run.set_threshold(None) == default


def test_many_scans_are_answered_as_each_alone(run, lesions, tmp_path):
    with ZipFile(lesions) as archive:
        files = [archive.extract(name, tmp_path / "new") for name in archive.namelist()[:3]]
    (tmp_path / "new/broken.png").write_bytes(Path(files[0]).read_bytes()[:200])
    broken, *answers = found = run.model.predict_many(str(tmp_path / "new"))
    assert found.refused == [broken] and "3 answered, 1 refused" in repr(found)
    for answer, alone in zip(answers, run.model.predict_many(iter(files)), strict=True):
        assert answer["file"] == alone["file"]
        assert answer["probabilities"] == pytest.approx(alone["probabilities"], abs=1e-5)
    assert json.loads(json.dumps(found)) == found


def test_a_folder_with_one_scan_finds_its_mask(run, picture, tmp_path):
    card = run.model.card
    recipe = card.preprocessing.model_copy(update={"crop": "mask"})
    card.model_copy(update={"preprocessing": recipe, "familiar": None}).save(run.path / "model")
    (folder := tmp_path / "patient").mkdir()
    scan, mask = shutil.copy(picture, folder / "lesion.png"), Image.new("L", (48, 48))
    with pytest.raises(InputError, match="needs its mask"):
        run.model.predict_many(folder)
    mask.paste(255, (10, 10, 30, 30))
    mask.save(folder / "lesion_mask.png")
    assert run.model.predict_many(folder) == [
        run.model.predict(scan, mask=folder / "lesion_mask.png")
    ]


def test_progress_suits_where_it_is_shown(lesions, tmp_path, monkeypatch, capsys):
    def shown(name, **keywords):
        nas_engine.train_network(lesions, tmp_path / name, "start", **TINY, **keywords)
        return capsys.readouterr()

    assert shown("quiet", quiet=True) == ("", "")
    out, err = shown("log")
    assert not out and "Trial 0 (fixed)" in err and "\r" not in err
    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setattr(watching, "REDRAW_SECONDS", 0)
    out, err = shown("notebook")
    assert not err and "\rTrial 0: epoch 2" in out and "\rTrial 0 (fixed)" in out


def test_the_estimate_counts_upsampled_images(lesions, tmp_path):
    with ZipFile(lesions) as archive:
        archive.extractall(tmp_path)
    for file in sorted(tmp_path.glob("images/synthetic-*[13579]-*"))[20:]:
        file.unlink()
    plain, upsampled = (
        nas_engine.estimate_run(tmp_path, model="vgg8", final_epochs=1000, upsample=upsample)
        for upsample in (False, True)
    )
    assert 1.4 < upsampled / plain < 1.7


def test_resuming_reads_the_scans_again_only_if_a_file_has_changed(tmp_path, monkeypatch):
    data, reads = samples.class_folders(tmp_path / "data"), []
    read_dataset = datasets.read_dataset
    monkeypatch.setattr(
        datasets, "read_dataset", lambda *a, **k: reads.append(1) or read_dataset(*a, **k)
    )
    first = nas_engine.train_network(data, tmp_path / "run", "start", quiet=True, **TINY).result
    with monkeypatch.context() as patch:
        patch.setattr("nas_engine.runs.folder.RunFolder.load_manifest", lambda _: reads.append(1))
        again = nas_engine.train_network(data, tmp_path / "run", "start", quiet=True, **TINY)
    assert len(reads) == 1 and again.result == first
    samples.picture(next(data.glob("*/*")), samples.noise(99))
    with pytest.raises(nas_engine.InputError, match="other data"):
        nas_engine.train_network(data, tmp_path / "run", "start", quiet=True, **TINY)
