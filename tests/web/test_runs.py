import io
from zipfile import ZipFile

import pytest

from nas_engine.training import trial as trainer
from tests.support import STRATEGIES, fake_outcome, lineage, rehearse
from tests.web.support import current, drain, take_messages
from webapp.jobs import turns
from webapp.jobs.reconciler import reconcile
from webapp.searches.models import Run, Trial
from webapp.searches.serializers import TrialSerializer


def control(api, run, action):
    return api.post(f"/api/v1/runs/{run.pk}/{action}/").json()


def drain_until(run, done_trials):
    drain(until=lambda: run.trials.filter(status="done").count() == done_trials)


@pytest.mark.parametrize("overrides", STRATEGIES.values(), ids=STRATEGIES)
def test_messages_out_of_order_and_twice_give_the_same_lineage(overrides, start, api, monkeypatch):
    trained = []
    monkeypatch.setattr(
        trainer, "run_trial", lambda spec, *_: trained.append(spec.number) or fake_outcome(spec)
    )
    run = start(start_filters=None, **overrides)

    def newest_first(queue):
        waiting = run.trials.filter(status="queued").reverse() if queue == "training" else []
        return [turns.Waiting(0, Trial, trial.pk) for trial in waiting] or in_turn(queue)

    in_turn = turns.in_turn
    monkeypatch.setattr(turns, "in_turn", newest_first)
    drain(lambda messages: messages[::-1] * 2, until=lambda: current(run).trials_over)
    trials = api.get(f"/api/v1/runs/{run.pk}/trials/").json()["results"]
    assert lineage(trials) == lineage(rehearse({"finalists": 1} | overrides))
    assert sorted(trained) == list(range(len(trials))) != trained


def test_a_finished_run_gives_its_genealogy_and_model(finished, api, mednas, picture, tmp_path):
    run = api.get(f"/api/v1/runs/{finished.pk}/").json()
    assert (run["status"], run["best"]["trial"]) == ("done", 3) and run["seconds"] > 0
    trial = api.get(f"/api/v1/runs/{finished.pk}/trials/3/").json()
    assert [epoch["number"] for epoch in trial["curve"]] == [1, 2]
    other_tasks = {"val_kappa", "val_mae", "val_r2"}
    assert (
        trial.keys() - {"curve", "architecture", "drawings"}
        == TrialSerializer().fields.keys() - other_tasks
    )
    assert not finished.workspace.folder.exists()

    model = f"/api/v1/models/{run['model']}/"
    assert api.get(model).json()["reference_sizes"]["VGG16"]["parameters"] > 30_000_000
    served = api.post(f"{model}predict/", {"file": picture.open("rb")}).json()
    ZipFile(io.BytesIO(api.get(f"{model}download/").getvalue())).extractall(tmp_path)
    [local] = mednas("predict", tmp_path, picture, "--json")
    assert (served["label"], served["probabilities"]) == (local["label"], local["probabilities"])


def test_an_unreadable_scan_is_named_by_form_and_api(finished, api, pages, tmp_path):
    (path := tmp_path / "<i>note.jpg").write_text("hello")
    address = f"/models/{finished.model.pk}/predict/"
    refusal = api.post(f"/api/v1{address}", {"file": path.open("rb")})
    assert refusal.status_code == 400 and refusal.json()["detail"].startswith("<i>note.jpg: ")
    assert "&lt;i&gt;note.jpg: " in pages.post(address, {"file": path.open("rb")}).text


def test_a_bad_setting_is_refused_before_anything_is_queued(api, pages, dataset):
    body = {"dataset": dataset, "settings": {"offspring": 0}}
    refusal = api.post("/api/v1/runs/", body, format="json").json()
    assert refusal["setting"] == "offspring" and "from 1 to 100" in refusal["detail"]
    misplaced = api.post("/api/v1/runs/", {"dataset": dataset, "offspring": 2}, format="json")
    assert misplaced.status_code == 400
    page = pages.post("/runs/new/", {"dataset": dataset, "preset": "auto", "offspring": "0"})
    assert "from 1 to 100" in page.context["form"].errors["offspring"][0]
    assert not Run.objects.exists() and not take_messages()


def test_the_time_is_estimated_before_starting(api, pages, dataset):
    body = {"dataset": dataset, "preset": "auto", "minutes": 5}
    assert api.post("/api/v1/runs/estimate/", body, format="json").json() == {"seconds": 300}
    assert "5 minutes" in pages.get("/runs/new/estimate/", body).text


def test_a_paused_run_does_nothing_until_resumed(start, api):
    run = start()
    drain_until(run, 1)
    assert control(api, run, "pause")["status"] == "paused"
    reconcile()
    drain()
    assert [trial.status for trial in run.trials.all()] == ["done", "paused", "paused"]
    assert "cannot be paused" in control(api, run, "pause")["detail"]
    control(api, run, "resume")
    drain()
    assert current(run).done


@pytest.mark.parametrize(
    ("action", "status"), [("pause", "paused"), ("cancel", "cancelled"), ("stop", "done")]
)
def test_a_control_reaches_a_trial_under_way(start, api, monkeypatch, action, status):
    run, run_trial = start(start_epochs=10000), trainer.run_trial

    def controlled(*arguments):
        control(api, run, action)
        return run_trial(*arguments)

    monkeypatch.setattr(trainer, "run_trial", controlled)
    drain()
    trial = run.trials.get()
    assert (current(run).status, trial.status) == (status, status) and trial.epochs.count() < 1000


def test_stop_keeps_the_best_so_far(start, api):
    run = start(trials=9)
    assert "nothing to keep" in control(api, run, "stop")["detail"]
    drain_until(run, 3)
    control(api, run, "stop")
    drain()
    scores = [trial.outcome["val"] for trial in run.trials.filter(status="done")]
    best = max(scores, key=lambda each: (each["auc"], -each["loss"]))
    assert len(scores) == 3 and current(run).model.summary["members"] == [scores.index(best)]


def test_a_clone_has_the_same_settings_but_for_its_changes(finished, api, pages):
    clone = api.post(f"/api/v1/runs/{finished.pk}/clone/", {"seed": 4}, format="json").json()
    assert clone["settings"] == finished.values | {"seed": 4}
    form = pages.get(f"/runs/new/?like={finished.pk}").context["form"]
    pages.post("/runs/new/", {name: value for name, value in form.initial.items() if value})
    assert Run.objects.count() == 3 and Run.objects.first().values == finished.values


def test_a_candidate_fails_alone_with_its_reason(start, pages, monkeypatch):
    run, first_weights = start(), trainer._first_weights

    def greedy(spec, *arguments):
        if spec.number == 1:
            raise MemoryError
        return first_weights(spec, *arguments)

    monkeypatch.setattr(trainer, "_first_weights", greedy)
    drain()
    assert current(run).done and "out of memory" in pages.get(f"/runs/{run.pk}/trials/1/").text


def test_a_run_with_no_trained_network_fails_with_the_reason(start):
    run = start(optimiser="sgd", start_rate=10, weight_decay=1, start_epochs=30)
    drain()
    assert current(run).status == "failed" and "diverged" in current(run).error


def test_one_tick_adds_baselines_and_controls(start, api, pages):
    run = start(compare=True, baselines="caclassnet", baseline_epochs=1)
    drain()
    others = [api.get(f"/api/v1/runs/{pk}/").json() for pk in control_ids(api, run)]
    names = ["Random search", "Starting network", "CAclassNET (reconstruction)"]
    assert [(other["name"], other["status"]) for other in others] == [
        (name, "done") for name in names
    ]
    rows = {row["title"]: row for row in pages.get(f"/runs/{run.pk}/").context["sizes"]}
    assert all("val_auc" in rows[name] for name in names) and "val_auc" not in rows["VGG8"]
    assert len(list((run.version.dataset.folder / "prepared").glob("*/"))) == 1


def control_ids(api, run):
    return sorted(api.get(f"/api/v1/runs/{run.pk}/").json()["comparisons"])


def test_baselines_are_added_to_a_finished_run(api, pages, finished):
    address, settings = f"/runs/{finished.pk}/", {"baselines": "caclassnet", "baseline_epochs": 1}
    assert "Add baselines" in pages.get(address).text
    route = f"/api/v1{address}baselines/"
    assert api.post(route, {"settings": {"seed": 1}}, format="json").json()["setting"] == "seed"
    for _ in range(2):
        api.post(route, {"settings": settings}, format="json")
    drain()
    rows = api.get(f"/api/v1{address}sizes/").json()["results"]
    assert [row["title"] for row in rows if row.get("val_auc") is not None] == [
        *("This model", "Random search", "Starting network", "CAclassNET (reconstruction)")
    ]
    assert finished.comparisons.count() == 3 and "Add baselines" not in pages.get(address).text
    other = f"/api/v1/runs/{finished.comparisons.first().pk}/baselines/"
    assert "only to a search" in api.post(other).json()["detail"]
