"""Cross-validation of the whole search, and the simple rivals beside it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import nas_engine
from nas_engine.data.folds import deal
from nas_engine.data.options import Folding
from nas_engine.data.preparing.fitting import folds_of
from nas_engine.evidence.judging import Judged
from nas_engine.evidence.scoring import FOLDS_VARIANCE_FACTOR
from nas_engine.runs.folder import RunFolder
from nas_engine.search.planning import plan
from nas_engine.settings.presets import resolve
from nas_engine.tasks.predictions import Predictions
from nas_engine.training import trial
from tests.data.samples import imported
from tests.evidence.support import cohort
from tests.support import PROBLEM, TINY, as_options, embedded_tables, lineage, rehearse
from webapp.demo.volumes import TUMOURS


def with_sites(number, row):
    return row | {"site": ["north", "South", "south", "east"][number // 2 % 4], "age": 20 + number}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("sites") / "data", 40, 0, with_sites)


def dealt(manifest, **choices):
    return deal(manifest, Folding(**choices), np.arange(len(manifest.cases)))


def patients_of(manifest, places):
    return {manifest.cases[at].group for at in places}


def test_each_patient_is_held_out_once_a_repeat_and_never_trains_that_model(sites):
    manifest = imported(sites)
    folds = dealt(manifest, folds=4, fold_repeats=2)
    for repeat in (folds[:4], folds[4:]):
        assert sorted(np.concatenate([fold.held for fold in repeat])) == list(range(80))
    assert set(folds[0].held) != set(folds[4].held)
    for fold in folds:
        sides = [patients_of(manifest, each) for each in (fold.train, fold.val, fold.held)]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 40
        assert [manifest.cases[at].label for at in fold.held].count("regular") == 10


def test_a_columns_values_are_left_out_in_turn(sites):
    manifest = imported(sites)
    folds = dealt(manifest, fold_column="Site")
    assert [(f.title, len(f.held)) for f in folds] == [
        ("site east", 20),
        ("site north", 20),
        ("site south", 40),
    ]
    with pytest.raises(nas_engine.InputError, match="no further column called 'ward'"):
        dealt(manifest, fold_column="ward")


def test_a_given_test_split_stays_sealed_and_copies_stay_together(tmp_path):
    data = cohort(
        tmp_path / "data", 30, 0, lambda n, row: row | {"split": "test" if n < 6 else "train"}
    )
    for number in range(10, 20, 2):
        picture = data / f"images/synthetic-{number}-0.png"
        (data / f"images/synthetic-{number + 10}-0.png").write_bytes(picture.read_bytes())
    manifest = imported(data, val_share=0.01)
    for fold in dealt(manifest, folds=3):
        used = [manifest.cases[at] for at in (*fold.train, *fold.val)]
        held = [manifest.cases[at] for at in fold.held]
        assert "test" not in {case.split for case in used + held} and fold.last_split == "val"
        assert not {case.digest for case in used} & {case.digest for case in held}


def test_folds_start_together_and_share_the_budget():
    given = {"strategy": "hill-climbing", "folds": 3}
    first = plan(resolve("auto", given | {"minutes": 4}), PROBLEM, [], 5)
    assert [(spec.number, spec.fold) for spec in first] == [(0, None), (1, 0), (2, 1), (3, 2)]
    history = rehearse(given | {"minutes": 4})
    spent = [sum(t.result.seconds for t in history if t.spec.fold == f) for f in (None, 0, 1, 2)]
    assert max(spent) - min(spent) < 3 and 215 < sum(spent) <= 240

    def by_fold(pick):
        trials = rehearse(given | {"trials": 20}, pick=pick)
        return sorted((str(t.spec.fold), t.spec.seed, t.spec.stage, t.spec.changes) for t in trials)

    assert by_fold(min) == by_fold(max)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With the scans that each fold's trials really got."""
    folder, seen = tmp_path_factory.mktemp("study"), []
    TUMOURS.write(data := folder / "pet.zip", patients=30)
    given = TINY | {"folds": 3, "trials": 4, "rival_columns": "Age", "quiet": True}
    batches = trial.Batches

    def watched(data, *arguments):
        seen.append((set(data.known.cases[[*data.train, *data.val]]), data.recipe.mean))
        return batches(data, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "Batches", watched)
        return nas_engine.run_search(data, folder / "run", **given), seen, data, given


def test_nothing_in_a_fold_sees_its_held_out_patients(study):
    run, seen, *_ = study
    folder = RunFolder(run.path)
    folds, means = folds_of(folder.load_manifest(), folder.load().settings), set()
    for record, (cases, mean) in zip(run.result["trials"], seen, strict=True):
        if record["fold"] is not None:
            assert cases == set(range(30)) - set(folds[record["fold"]].held)
        means.add(mean)
    assert len(means) == 4


def test_the_result_and_report_give_pooled_figures_beside_suvmax(study):
    run, *_ = study
    found, report = run.result["cross_validation"], (run.path / "report.html").read_text()
    rows = embedded_tables(report)["cv-predictions"]
    chances = [float(row["probability of hollow"]) for row in rows]
    assert found["patients"] == len({row["file"] for row in rows}) == 30
    truth = [row["true class"] == "hollow" for row in rows]
    assert found["auc"]["value"] == pytest.approx(roc_auc_score(truth, chances))
    assert [fold["patients"] for fold in found["folds"]] == [10, 10, 10]
    names = [rival["name"] for rival in found["simple_baselines"]]
    assert names[:4] == ["SUVmax", "SUVmean", "Volume", "Total uptake"]
    assert names[-2:] == ["The columns age", "The columns age, with the network"]
    assert report.index("In cross-validation on 30 patients") < report.index("<table>")
    for words in ("describe the search", "3 stratified folds", "age: median", "TRIPOD+AI"):
        assert words in report
    assert run.evaluate().split == "cv"


def test_a_later_threshold_leaves_the_folds_alone(study):
    run, *_ = study
    before = run.evaluate().patient_level.confusion
    run.set_threshold(1)
    assert run.evaluate().patient_level.confusion == before


def test_an_interrupted_cross_validation_resumes_to_the_same_end(study, tmp_path, monkeypatch):
    run, _, data, given = study
    run_trial = trial.run_trial

    def interrupted(spec, *arguments):
        if spec.number == 5:
            raise KeyboardInterrupt
        return run_trial(spec, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trial, "run_trial", interrupted)
        nas_engine.run_search(data, tmp_path / "run", **given)
    again = nas_engine.run_search(data, tmp_path / "run", **given).result
    assert lineage(again["trials"]) == lineage(run.result["trials"])
    assert again["cross_validation"]["auc"] == run.result["cross_validation"]["auc"]


def test_a_column_that_gives_the_label_away_beats_the_network(tmp_path, capsys, mednas):
    def edit(number, row):
        return row | {"marker": number % 2 + number / 100}

    data = cohort(tmp_path / "data", 60, 0, edit)
    given = as_options(TINY | {"rival_columns": "marker", "test_share": 0.4, "final_epochs": 1})
    mednas("train", data, "--out", tmp_path / "run", "--model", "start", *given)
    found = nas_engine.open_run(tmp_path / "run").evaluate(test=True)
    alone, both = found.simple_baselines[-2:]
    assert (alone.auc.value, alone.verdict, both.has_network) == (1, "worse", True)
    assert (
        "The network is worse than" in found.finding and "not shown that the scan" in found.finding
    )


def test_folds_are_suggested_where_the_test_split_is_small(sites, tmp_path, capsys):
    nas_engine.train_network(sites, tmp_path / "run", "start", **TINY | {"final_epochs": 1})
    assert "too few for a firm score" in (said := capsys.readouterr().err) and "folds=5" in said


def simulated(manifest, seed):
    """Cross-validation of a learner on random labels, through the product's own steps."""
    rng, task = np.random.default_rng(seed), manifest.task
    labels, features = rng.permutation(np.arange(50) < 19).astype(int), rng.normal(size=(50, 20))
    cases = [
        manifest.cases[0].model_copy(
            update={"label": task.names[label], "group": str(at), "digest": None, "cluster": None}
        )
        for at, label in enumerate(labels)
    ]
    outputs, rows = np.zeros((50, 2)), np.arange(50)
    for fold in dealt(manifest.model_copy(update={"cases": cases}), folds=5):
        known, signs = features[fold.train], labels[fold.train] - labels[fold.train].mean()
        second = 1 / (1 + np.exp(-features @ (signs @ known) / 10))
        said = Predictions(np.c_[1 - second, second], labels, rows, rows)
        calibration = task.calibration(said.where(fold.val), None)
        outputs[fold.held] = calibration.apply(said.probabilities[fold.held])
    pooled = replace(said, probabilities=outputs, variance_factor=FOLDS_VARIANCE_FACTOR)
    return Judged.of(task, pooled, None).score


def test_random_labels_score_as_chance_and_the_interval_covers(sites):
    manifest = imported(sites)
    found = [simulated(manifest, seed) for seed in range(150)]
    assert abs(np.mean([each.value for each in found]) - 0.5) < 0.03
    assert np.mean([each.low <= 0.5 <= each.high for each in found]) >= 0.93
