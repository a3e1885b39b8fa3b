import csv
import io
from itertools import pairwise
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.large_run import large_run
from tests.support import fake_outcome
from tests.web.support import current, drain
from webapp.charts import changes, curves, tree
from webapp.charts.nodes import Node
from webapp.datasets.models import DatasetVersion
from webapp.searches.models import Run, Trial

HOSTILE = "=<img src=x onerror=alert(1)>"


def node(number, parent=None, changes=(), auc=0.5, parameters=1):
    val = {"loss": 1, "accuracy": 1, "balanced_accuracy": 1, "auc": auc}
    outcome = {"val": val, "parameters": parameters}
    return Node(number, parent, "search", 0, 1, list(changes), "done", outcome, "auc")


def made_up(preset, **overrides):
    return large_run(DatasetVersion.objects.get(), preset, **overrides)


def numbers(figure):
    traces = (trace for trace in figure["data"] if "hovertext" in trace)
    return {number for trace in traces for number in trace["customdata"]}


@given(st.integers(0, 10**6), st.integers(1, 60))
def test_the_tree_is_tidy(seed, count):
    rng = Random(seed)
    nodes = [node(n, rng.choice([None, *range(max(0, n - 8), n)])) for n in range(count)]
    places = tree.lay_out(nodes)
    for column in {column for column, _ in places.values()}:
        in_order = sorted(
            (n for n in nodes if places[n.number][0] == column), key=lambda n: places[n.number]
        )
        assert all(places[b.number][1] - places[a.number][1] > 0.9 for a, b in pairwise(in_order))
        # No two edges cross.
        parents = [places[n.parent][1] for n in in_order if n.parent is not None]
        assert parents == sorted(parents)
    for parent in {n.parent for n in nodes} - {None}:
        rows = [places[n.number][1] for n in nodes if n.parent == parent]
        assert places[parent][1] == pytest.approx((min(rows) + max(rows)) / 2, abs=0.05)


def test_a_large_run_opens_on_the_winners_line_and_unfolds(dataset, api):
    run = made_up("paper-pet", repeats=1, steps=400, retrains=0)
    address = f"/api/v1/runs/{run.pk}/charts/"
    folded = api.get(address).json()["genealogy"]
    line = [max(run.trials.all(), key=lambda trial: trial.outcome["val"]["accuracy"])]
    while line[-1].parent:
        line.append(line[-1].parent)
    assert {trial.number for trial in line} <= numbers(folded) and folded["shown"] < 100
    [fold, *_] = next(trace for trace in folded["data"] if trace.get("meta"))["customdata"]
    children = set(run.trials.filter(parent__number=fold).values_list("number", flat=True))
    assert (
        numbers(api.get(address, {"open": fold}).json()["genealogy"]) - numbers(folded) == children
    )
    assert len(numbers(api.get(address, {"whole": True}).json()["genealogy"])) == 505


def test_a_change_is_credited_only_with_what_mere_training_did_not_give():
    brood = [(["widen conv1"], 0.75), (["skip after conv1", "widen conv2"], 0.6), ([], 0.7)]
    rows = changes.by_kind([node(0), *(node(n, 0, *each) for n, each in enumerate(brood, 1))])
    found = [(row["change"], row["tried"], row["helped"], row["mean_difference"]) for row in rows]
    assert found == [("widen", 2, 1, pytest.approx(-0.025)), ("skip", 1, 0, pytest.approx(-0.1))]


def test_the_pareto_front_has_the_networks_that_no_smaller_one_beats():
    sizes = [(0.7, 10), (0.6, 20), (0.8, 30), (0.9, 30), (0.9, 40)]
    front = curves.against_size([node(n, None, (), *each) for n, each in enumerate(sizes)])["data"][
        1
    ]
    assert (front["x"], front["y"]) == ([10, 30], [0.7, 0.9])


@pytest.mark.parametrize("preset", ["paper-skin", "paper-pet"])
def test_a_drawing_marks_what_changed(dataset, api, preset):
    run = made_up(preset, repeats=1, trials=12, population=2, morphisms=1)
    for trial in run.trials.all():
        found = api.get(f"/api/v1/runs/{run.pk}/trials/{trial.number}/").json()["drawings"]
        marked = sum(each["svg"].count('class="changed"') for each in found)
        assert bool(marked) == (trial.changes not in ([], ["identity"])), trial.changes
        assert len(found) == 1 or marked <= 1


def test_a_trial_is_trained_fully_in_a_run_of_its_own(finished, pages, api):
    pages.post(f"/runs/{finished.pk}/trials/1/train/")
    drain()
    run, origin = Run.objects.first(), finished.trials.get(number=1)
    assert run.done and run.trials.get().spec["architecture"] == origin.spec["architecture"]
    assert (
        "found as trial 1 of an earlier search"
        in api.get(f"/api/v1/models/{run.model.pk}/report/").text
    )


def test_runs_are_renamed_found_sorted_and_compared(finished, start, api, pages):
    other = start(seed=1, trials=2)
    api.patch(f"/api/v1/runs/{finished.pk}/", {"name": HOSTILE}, format="json")
    pages.post(f"/runs/{other.pk}/describe/", {"name": "Second", "comment": "For the Poster"})

    def found(**query):
        listed = [run["id"] for run in api.get("/api/v1/runs/", query).json()["results"]]
        assert listed == [run.pk for run in pages.get("/runs/", query).context["runs"]]
        return listed

    assert found(search="poster lesions") == found(status="queued") == [other.pk]
    # A run with no score comes last either way. `test_telling_runs_apart` sorts real scores.
    assert found(ordering="val_auc") == found(ordering="-val_auc") == [finished.pk, other.pk]
    both = {"run": [finished.pk, other.pk]}
    text = api.get("/api/v1/runs/compare/", both | {"format": "csv"}).content.decode("utf-8-sig")
    rows = {name: cells for name, *cells in csv.reader(io.StringIO(text))}
    assert (rows["Name"], rows["seed"]) == ([f"'{HOSTILE}", "Second"], ["0", "1"])
    assert "optimiser" not in rows
    for address in ("/runs/compare/", "/api/v1/runs/compare/charts/", "/runs/"):
        assert "<img src=x" not in pages.get(address, both).text


def test_trials_are_filtered_sorted_and_given_whole_as_csv(dataset, api):
    address = f"/api/v1/runs/{made_up('paper-skin', repeats=2).pk}/trials/"
    found = api.get(address, {"repeat": 1, "stage": "search", "ordering": "-val_auc"}).json()
    scores = [trial["val_auc"] for trial in found["results"]]
    assert found["count"] == 90 and scores == sorted(scores, reverse=True)
    assert len(api.get(address, {"format": "csv"}).content.splitlines()) == 1 + 2 * 92


def test_a_waiting_run_says_why_and_a_working_one_how_long(start, api):
    first, second = start(), start()
    drain(until=lambda: second.trials.exists())

    def standing(run):
        return api.get(f"/api/v1/runs/{run.pk}/").json()["standing"]

    spec = first.trials.get().as_value().spec
    first.trials.update(status="running")
    assert "another search's trial" in standing(second)["activity"]
    first.trials.update(status="done", outcome=fake_outcome(spec).model_dump() | {"epochs": 2})
    Run.objects.update(seconds=10, clock=0)
    Trial.objects.update(created="2020-01-01T00:00Z")
    assert "no worker seems to be running" in standing(second)["activity"]
    # Two epochs of six are done.
    assert standing(current(first))["seconds_left"] == pytest.approx(20)


def test_every_error_has_one_form(api, pages, dataset):
    replies = [
        api.post("/api/v1/runs/", {}, format="json"),
        api.post("/api/v1/runs/", {"dataset": dataset, "minutes": -1}, format="json"),
        api.post("/api/v1/runs/", "{", content_type="application/json"),
        api.get("/api/v1/runs/", {"status": "asleep", "format": "csv"}),
        api.get("/api/v1/runs/99/"),
        api.get("/api/v1/nothing/"),
        api.put("/api/v1/runs/"),
        type(api)().get("/api/v1/runs/"),
    ]
    assert [reply.status_code for reply in replies] == [400] * 4 + [404, 404, 405, 401]
    assert all(isinstance(reply.json()["detail"], str) for reply in replies)
    named = [list(reply.json()["errors"]) for reply in replies]
    assert named == [["dataset"], ["minutes"], [], ["status"], [], [], [], []]


def test_a_token_is_made_and_revoked_through_the_api(api, outsider):
    token = api.post("/api/v1/tokens/").json()["token"]
    key = api.get("/api/v1/tokens/").json()["results"][-1]["key"]
    assert token.startswith(key) and outsider[1].delete(f"/api/v1/tokens/{key}/").status_code == 404
    assert api.delete(f"/api/v1/tokens/{key}/").status_code == 204
    assert type(api)(HTTP_AUTHORIZATION=f"Token {token}").get("/api/v1/runs/").status_code == 401


def test_no_page_makes_more_queries_for_more_rows(start, pages, api, picture, lesions):
    def grow(**settings):
        run = start(compare=True, baseline_epochs=1, baseline_repeats=2, repeats=2, **settings)
        drain()
        for route in ("predict", "batches"):
            api.post(
                f"/api/v1/models/{Run.objects.last().model.pk}/{route}/",
                {"file": picture.open("rb")},
            )
        api.post("/api/v1/datasets/", {"file": lesions.open("rb")})
        drain()
        return current(run)

    def queries(run):
        first, both = (
            Run.objects.last().model.pk,
            "&".join(f"run={r.pk}" for r in Run.objects.all()[:8]),
        )
        lists = ("datasets", "runs", "models", "predictions", "batches", "evaluations")
        addresses = [
            *("/", "/runs/", "/runs/new/", "/account/", f"/runs/compare/?{both}"),
            *(f"/runs/{run.pk}/{rest}" for rest in ("", "live/", "trials/0/")),
            *(f"/models/{run.model.pk}/{rest}" for rest in ("", "evidence/")),
            *(f"/models/{first}/{rest}" for rest in ("history/", "batches/")),
            *(f"/api/v1/runs/{run.pk}/{rest}" for rest in ("trials/", "charts/")),
            *(f"/api/v1/{name}/" for name in lists),
        ]
        counts = []
        for address in addresses:
            with CaptureQueriesContext(connection) as made:
                assert pages.get(address).status_code == 200, address
            counts.append(len(made))
        return counts

    before = queries(grow(trials=4, baselines=""))
    after = queries(grow(trials=8, baselines="caclassnet"))
    assert all(now <= then for now, then in zip(after, before, strict=True)), (before, after)
