import csv
import io
import re
from importlib import import_module
from zipfile import ZipFile

import pytest
import torch
from django.apps import apps

from nas_engine.serving.card import ModelCard
from nas_engine.serving.classifier import load_classifier
from tests.support import embedded_tables
from tests.web.support import current, drain, upload
from webapp.datasets.models import Dataset
from webapp.demo.cohorts import LESIONS
from webapp.jobs.reconciler import reconcile
from webapp.predictions.models import Batch
from webapp.results.models import Evaluation


def evaluated(api, model, **body):
    response = api.post(f"/api/v1/models/{model.pk}/evaluate/", body, format="json")
    assert response.status_code == 201, response.json()
    drain()
    return api.get(f"/api/v1/evaluations/{response.json()['id']}/").json()


def table(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_every_door_gives_the_same_probabilities(start, api, pages, mednas, lesions, tmp_path):
    run = start(finalists=2)
    drain()
    model = current(run).model
    route = f"/api/v1/models/{model.pk}/"
    api.post(f"{route}threshold/", {"label": "irregular", "sensitivity": 0.9}, format="json")
    evaluated(api, model)
    batch = api.post(f"{route}batches/", {"file": lesions.open("rb")}).json()
    drain()
    in_batch = {row["file"]: row for row in table(api.get(f"/api/v1/batches/{batch['id']}/csv/"))}
    ZipFile(io.BytesIO(api.get(f"{route}download/").getvalue())).extractall(tmp_path / "model")
    recipe, classifier = (
        ModelCard.load(tmp_path / "model").preprocessing,
        load_classifier(tmp_path / "model"),
    )
    ZipFile(lesions).extractall(tmp_path)
    for row in embedded_tables(api.get(f"{route}report/").text)["test-predictions"][::4]:
        scan, column = tmp_path / row["file"], f"probability of {model.classes[0]}"
        form = pages.post(f"/models/{model.pk}/predict/", {"file": scan.open("rb")})
        answers = [
            vars(form.context["answer"]),
            api.post(f"{route}predict/", {"file": scan.open("rb")}).json(),
            *mednas("predict", tmp_path / "model", scan, "--json"),
        ]
        in_torch = classifier(torch.from_numpy(recipe.normalise(recipe.load(scan).images)))
        chances = [each["probabilities"][model.classes[0]] for each in answers]
        chances += [in_torch[0, 0].item(), float(in_batch[row["file"]][column])]
        assert chances == pytest.approx([float(row[column])] * 5, abs=1e-4)
        assert {each["label"] for each in [*answers, in_batch[row["file"]]]} == {row["answer"]}


def test_the_test_split_stays_sealed_until_asked_for(finished, api, pages):
    address = f"/models/{finished.model.pk}/evidence/"
    assert "are sealed" in pages.get(address).text and "Validation split" in pages.get(address).text
    assert [each["split"] for each in api.get("/api/v1/evaluations/").json()["results"]] == ["val"]
    assert "Waiting for a worker" in pages.post(f"{address}test/", follow=True).text
    found = evaluated(api, finished.model)
    assert (found["user"], found["split"], Evaluation.objects.count()) == ("owner", "test", 2)
    assert f"{found['results']['models_scored']} model" in pages.get(address).text
    assert len(table(api.get(f"/api/v1/evaluations/{found['id']}/predictions/"))) == 24
    for picture in re.findall(r'src="(/api/[^"]+)"', pages.get(address).text)[:2]:
        assert pages.get(picture).content.startswith(b"\x89PNG")


def test_baselines_are_scored_with_the_model_and_compared_in_a_sentence(start, api):
    run = start(compare=True, baselines="caclassnet", baseline_epochs=1)
    drain()
    found = evaluated(api, current(run).model)["results"]
    rows = {row["title"]: row for row in found["comparisons"]}
    for name in ("Random search", "Starting network", "CAclassNET (reconstruction)"):
        gap = rows["This model"]["auc"]["value"] - rows[name]["auc"]["value"]
        assert rows[name]["difference"]["value"] == pytest.approx(gap)
        assert rows[name]["verdict"] in rows[name]["sentence"] and rows[name]["latency_ms"] > 0
    assert rows["VGG8"]["parameters"] and not rows["VGG8"]["auc"] and found["models_scored"] >= 3


def test_another_dataset_is_mapped_on_the_page_and_seen_only_with_access_to_it(
    finished, api, pages, outsider, tmp_path
):
    LESIONS.write(tmp_path / "elsewhere.zip", patients=10, seed=5)
    other = upload(api, tmp_path / "elsewhere.zip", options='{"class_renames": {"regular": "ok"}}')
    address = f"/models/{finished.model.pk}/evidence/external/"
    assert "Its “ok” is" in pages.get(address, {"dataset": other["id"]}).text
    assert pages.post(address, {"dataset": other["id"], "class_0": "0"}).context["form"].errors
    page = pages.post(address, {"dataset": other["id"], "class_0": "0", "class_1": "1"}).url
    drain()
    assert "ok → regular" in pages.get(page).text
    assert "cannot be deleted" in api.delete(f"/api/v1/datasets/{other['id']}/").json()["detail"]

    theirs = outsider[1].get("/api/v1/projects/").json()["results"][0]["id"]
    Dataset.objects.filter(pk=other["id"]).update(project=theirs)
    assert pages.get(page).status_code == 404
    assert "elsewhere" not in api.get(f"/api/v1/models/{finished.model.pk}/report/").text
    body = {"dataset": other["id"]}
    assert api.post(f"/api/v1/models/{finished.model.pk}/evaluate/", body).status_code == 400


def test_a_dataset_of_the_wrong_kind_fails_with_the_reason(finished, api, hearts):
    class_map = {"faint": "regular", "even": "irregular", "patchy": ""}
    found = evaluated(api, finished.model, dataset=upload(api, hearts)["id"], class_map=class_map)
    assert found["status"] == "failed" and "it is grey" in found["error"]


def test_a_batch_of_files_names_its_refusals_and_keeps_no_scan(finished, pages, picture, tmp_path):
    (bad := tmp_path / "=cmd.png").write_text("hello")
    files = [picture.open("rb"), bad.open("rb")]
    page = pages.post(f"/models/{finished.model.pk}/batches/", {"file": files}).url
    drain()
    batch = Batch.objects.get()
    assert "1 answered" in pages.get(page).text and not batch.folder.exists()
    refused, answered = table(pages.get(f"/api/v1/batches/{batch.pk}/csv/"))
    assert (refused["file"], answered["file"]) == ("'=cmd.png", picture.name)
    assert "not a scan" in refused["error"] and answered["label"]
    assert picture.name in pages.get(f"/models/{finished.model.pk}/history/").text


def test_a_prediction_is_explained_without_being_recorded(finished, api, picture):
    found = api.post(
        f"/api/v1/models/{finished.model.pk}/explain/", {"file": picture.open("rb")}
    ).json()
    assert found["heat_map"].startswith("data:image/png") and found["images"] != [found["heat_map"]]
    assert not finished.model.predictions.exists()


def test_a_model_from_before_evaluations_gets_its_validation_results(finished, pages):
    Evaluation.objects.all().delete()
    import_module("webapp.results.migrations.0003_score_validation").queue_validation(apps, None)
    reconcile()
    drain()
    assert "Validation split" in pages.get(f"/models/{finished.model.pk}/evidence/").text
