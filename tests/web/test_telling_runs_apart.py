"""Each row, score and size says whose it is, and a form starts what it shows."""

import pytest

from tests.support import TINY
from tests.web.cohorts import as_zip, graded_pictures
from tests.web.rows import finished_run
from tests.web.support import current, drain, upload
from webapp.searches.models import Run


@pytest.fixture
def dataset(api, tmp_path):
    return upload(api, as_zip(graded_pictures(tmp_path)))["id"]


def test_runs_are_sorted_by_score_and_size(dataset, api, pages):
    # As text, 9,000 would come after 20,000.
    a, b, c = (finished_run(*each).pk for each in [(0.8, 20_000), (0.9, 9_000), (0.7, 100_000)])
    unscored = finished_run(None, 500).pk
    for ordering, expected in {
        "val_auc": [c, a, b, unscored],
        "-val_auc": [b, a, c, unscored],
        "parameters": [unscored, b, a, c],
        "-parameters": [c, a, b, unscored],
    }.items():
        query = {"ordering": ordering}
        assert [run["id"] for run in api.get("/api/v1/runs/", query).json()["results"]] == expected
        assert [run.pk for run in pages.get("/runs/", query).context["runs"]] == expected


def test_a_baselines_row_follows_its_id_and_says_whose_it_is(dataset, api, pages):
    search = finished_run(parameters=3000, members=(1, 2))
    values = search.values | {"model": "vgg8"}
    baseline = finished_run(0.6, compared_with=search, values=values, name_pattern="VGG8")
    api.patch(f"/api/v1/runs/{baseline.pk}/", {"name": "This model"})
    rows = api.get(f"/api/v1/runs/{search.pk}/sizes/").json()["results"]
    found = [(row["title"], row["run"], row["val_auc"], row["networks"]) for row in rows[:3]]
    assert found == [
        ("This model", None, 0.8, 2),
        ("VGG8", baseline.pk, 0.6, 1),
        ("VGG11", None, None, 1),
    ]
    [bars] = api.get(f"/api/v1/runs/{search.pk}/charts/").json()["sizes"]["data"]
    assert bars["x"] == [row["parameters"] for row in rows] and "sum of 2" in bars["text"][0]
    for address in ("/runs/", f"/runs/{baseline.pk}/", f"/models/{baseline.model.pk}/history/"):
        page = pages.get(address).text
        assert "baseline of" in page and f"#{search.pk}" in page


def test_scores_say_what_they_are_of_and_the_models_trials_are_marked(dataset, pages):
    run = finished_run(members=(1, 2))
    page = pages.get(run.get_absolute_url()).text
    assert page.count(">in the model<") == 2 and "sum of 2 networks" in page
    assert "<small>of the model" in page and "Trial’s accuracy" in page
    marked = [">in the model<" in pages.get(f"/runs/{run.pk}/trials/{n}/").text for n in (0, 1)]
    assert marked == [False, True]


def test_a_clone_differs_in_name_and_in_the_legend(start, api):
    original = start()
    clone = api.post(f"/api/v1/runs/{original.pk}/clone/").json()
    assert clone["name"] == f"{original.name} (2)"
    Run.objects.update(name_pattern="The same very long name " * 4)
    figures = api.get("/api/v1/runs/compare/charts/", {"run": [original.pk, clone["id"]]}).json()
    legend = [trace["name"].split()[0] for trace in figures["auc"]["data"]]
    assert legend == [f"#{original.pk}", f"#{clone['id']}"]


def test_a_clone_keeps_its_version_unless_another_is_chosen(start, dataset, api, pages):
    original = start()
    Run.objects.update(status="cancelled")
    api.post(f"/api/v1/datasets/{dataset}/reimport/", {"options": {"split_seed": 1}}, format="json")
    drain()
    page = pages.get("/runs/new/", {"like": original.pk})
    assert "It used version 1" in page.text
    shown = {name: value for name, value in page.context["form"].initial.items() if value}
    pages.post("/runs/new/", shown)
    pages.post("/runs/new/", shown | {"dataset": dataset})
    clone = f"/api/v1/runs/{original.pk}/clone/"
    api.post(clone)
    api.post(clone, {"dataset_version": 2})
    assert [run.version.number for run in Run.objects.order_by("pk")] == [1, 1, 2, 1, 2]
    assert "no usable version 3" in api.post(clone, {"dataset_version": 3}).json()["detail"]


def test_a_stopped_run_says_that_its_baselines_were_left_out(start, api, pages):
    run = start(compare=True, baselines="", trials=50)
    drain(until=lambda: run.trials.filter(status="done").exists())
    api.post(f"/api/v1/runs/{run.pk}/stop/")
    drain()
    page = pages.get(run.get_absolute_url()).text
    assert all(words in page for words in (">stopped early<", "were not trained", "Add baselines"))
    added = api.post(f"/api/v1/runs/{run.pk}/baselines/").json()
    assert added["stopped"] and added["comparisons"] and "not trained" not in added["notes"][0]


@pytest.mark.parametrize(
    ("typed", "meant"), [("50,000", 50_000), ("1 250 000", 1_250_000), ("50,00", None)]
)
def test_a_number_may_be_typed_in_thousands(dataset, pages, typed, meant):
    fields = TINY | {"dataset": dataset, "preset": "auto", "pretrained": "false"}
    pages.post("/runs/new/", fields | {"max_parameters": typed})
    assert [run.settings.max_parameters for run in Run.objects.all()] == [meant] * bool(meant)
    assert pages.post("/runs/new/", fields | {"search_rate": "0,001"}).context["form"].errors


def test_a_page_at_rest_is_sent_again_only_when_its_run_changes(dataset, api, pages):
    run = finished_run()
    live = f"/runs/{run.pk}/live/?seen={pages.get(run.get_absolute_url()).context['stamp']}"
    assert pages.get(live).status_code == 204
    api.patch(f"/api/v1/runs/{run.pk}/", {"name": "Renamed elsewhere"})
    assert current(run).name in pages.get(live).text
