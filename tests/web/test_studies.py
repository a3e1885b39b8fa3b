"""Other targets, several kinds, folds and unfamiliar scans, through the pages and the API."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from nas_engine.data.viewing.layers import read_stack
from tests.data import samples
from tests.engine.test_whole_scans import cohort as volume_cohort
from tests.engine.test_whole_scans import matching_or_not
from tests.evidence.test_tasks import OPTIONS
from tests.evidence.test_tasks import cohort as task_cohort
from tests.support import TINY
from tests.web.support import csv_text, drain, upload
from webapp.searches.models import Run


def searched(api, source, options, **settings):
    dataset = upload(
        api, samples.zipped(source, source.with_suffix(".zip")), options=json.dumps(options)
    )
    assert dataset["status"] == "done", dataset["error"]
    body = {"dataset": dataset["id"], "settings": TINY | {"trials": 2} | settings}
    run = api.post("/api/v1/runs/", body, format="json").json()
    drain()
    return Run.objects.get(pk=run["id"])


def every_page(pages, api, run):
    """Their text together. Each must open."""
    dataset, model, trials = run.version.dataset_id, run.model.pk, range(run.trials.count())
    addresses = [run.get_absolute_url(), "/runs/", f"/datasets/{dataset}/", f"/models/{model}/"]
    addresses += [f"/runs/{run.pk}/trials/{number}/" for number in trials]
    addresses += [f"/models/{model}/{tab}/" for tab in ("evidence", "history", "batches")]
    addresses.append(f"{reverse('preview')}?dataset={dataset}&preset=auto")
    routes = [f"runs/{run.pk}/{part}" for part in ("", "charts/", "trials/", "trials/0/charts/")]
    routes += [f"models/{model}/", f"models/{model}/report/?images=true", "predictions/?format=csv"]
    replies = [*map(pages.get, addresses), *(api.get(f"/api/v1/{route}") for route in routes)]
    assert [reply.status_code for reply in replies] == [200] * len(replies)
    return " ".join(map(csv_text, replies))


@pytest.mark.parametrize(
    ("task", "shown"),
    [("multi-label", "Looks for"), ("ordinal", "quadratic kappa"), ("regression", "Bland-Altman")],
)
def test_each_task_goes_from_upload_to_answers(pages, api, tmp_path, task, shown):
    source = task_cohort(tmp_path / "data", 60, seed=0)
    run = searched(api, source, OPTIONS[task] | {"task": task})
    route = f"/api/v1/models/{run.model.pk}"
    with (source / "1.png").open("rb") as file:
        answer = api.post(f"{route}/predict/", {"file": file}).json()
    assert (answer["value"] is not None) == (task == "regression") == (not answer["probabilities"])
    with (source / "1.png").open("rb") as file:
        batch = api.post(f"{route}/batches/", {"file": file}).json()
    drain()
    assert answer["label"] in csv_text(api.get(f"/api/v1/batches/{batch['id']}/csv/"))
    assert shown in every_page(pages, api, run)


def test_several_kinds_are_shown_and_sent_together(pages, api, tmp_path):
    source = volume_cohort(tmp_path / "data", matching_or_not, 20)
    run = searched(api, source, {"kinds": "PET,CT"})

    def post(action, *kinds):
        files = [
            SimpleUploadedFile(f"{k}.nii", (source / f"p1/{k}.nii").read_bytes()) for k in kinds
        ]
        return api.post(f"/api/v1/models/{run.model.pk}/{action}/", {"file": files, "anyway": True})

    assert post("predict", "CT", "PET").json()["file"] == "CT.nii, PET.nii"
    explained = post("explain", "CT", "PET").json()
    assert len(explained["images"]) == len(explained["slices"]) > explained["heat_map_of"]
    assert "takes PET and CT together" in post("predict", "PET").json()["detail"]
    text = every_page(pages, api, run)
    assert "3×3×3" in text and "The whole scan" in text
    stack = read_stack(
        run.version.dataset.source, manifest := run.version.manifest(), manifest.cases[0]
    )
    assert [layer.name for layer in stack.layers] == ["PET", "CT"]


def test_the_form_chooses_folds_for_a_small_test_split_and_says_why(pages, api, dataset):
    typed = {"dataset": dataset, "preset": "auto", **TINY, "pretrained": "false", "trials": 6}
    assert "too few for a firm score" in pages.get(reverse("estimate"), typed).text
    assert "too few" not in pages.get(reverse("estimate"), typed | {"folds": "none"}).text
    pages.post(reverse("new-run"), typed)
    drain(arrange=lambda messages: messages[::-1])
    run = Run.objects.get()
    assert run.done and set(run.trials.values_list("fold", flat=True)) == {None, *range(5)}
    [folds] = api.get("/api/v1/evaluations/?split=cv").json()["results"]
    results = api.get(f"/api/v1/evaluations/{folds['id']}/").json()["results"]
    assert (results["patients"], len(results["folds"])) == (80, 5)
    text = every_page(pages, api, run)
    assert "In cross-validation on 80 patients" in text and "no cross-validated" not in text


def test_an_unfamiliar_scan_needs_anyway(api, finished, tmp_path):
    scan = samples.picture(tmp_path / "noise.png", samples.noise(0, (48, 48, 3)))

    def post(action, **fields):
        with scan.open("rb") as file:
            return api.post(
                f"/api/v1/models/{finished.model.pk}/{action}/", {"file": file, **fields}
            )

    assert "looks unlike" in post("predict").json()["detail"]
    assert "not be trusted" in post("predict", anyway=True).json()["notes"][0]
    batches = [post("batches", anyway=anyway).json()["id"] for anyway in (False, True)]
    drain()
    assert [len(api.get(f"/api/v1/batches/{pk}/").json()["refused"]) for pk in batches] == [1, 0]
