"""A dataset's name may be a patient's. It stays with the dataset, and goes with it."""

import shutil
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from tests.web.support import clients, csv_text, drain, teammate, upload
from webapp.accounts.models import Event
from webapp.datasets.models import Dataset
from webapp.searches.models import Run
from webapp.searches.names import as_pattern

NAME = "Smith_John_CT"


@pytest.fixture
def dataset(api, lesions, tmp_path):
    return upload(api, shutil.copy(lesions, tmp_path / f"{NAME}.zip"))["id"]


def names(api, kind, query=""):
    return [row["name"] for row in api.get(f"/api/v1/{kind}/?{query}").json()["results"]]


def test_it_reaches_neither_predict_only_users_nor_administrators(finished, api, dataset, picture):
    api.post(f"/api/v1/runs/{finished.pk}/trials/1/train/")
    api.post(f"/api/v1/runs/{finished.pk}/clone/", {"name": f"{NAME} again"}, format="json")
    drain()
    pages, own = teammate(api, finished.version.dataset.project_id, "predict")
    titles = ["{} again", "Trial 1 of {}, auto", "{}, auto"]
    assert names(api, "models") == [title.format(NAME) for title in titles]
    assert names(own, "models") == [title.format(f"Dataset {dataset}") for title in titles]

    model = f"/models/{finished.model.pk}/"
    batch = pages.post(f"{model}batches/", {"file": picture.open("rb")}).url
    drain()
    seen = [pages.get(each) for each in ("/", model, f"{model}batches/", f"{model}history/", batch)]
    seen += [own.get(f"/api/v1{model}"), own.get("/api/v1/models/?format=csv")]
    assert all(f"Dataset {dataset}, auto" in reply.text for reply in seen)
    admin_pages, admin = clients("admin", admin=True)
    seen += [admin_pages.get("/audit/"), admin.get("/api/v1/events/?format=csv")]
    assert [reply.request["PATH_INFO"] for reply in seen if NAME in csv_text(reply)] == []


def test_nothing_on_the_server_holds_it_after_deletion(finished, api, dataset, picture, settings):
    scan = shutil.copy(picture, picture.with_name(f"{NAME}.png"))
    for route in ("predict", "batches"):
        api.post(f"/api/v1/models/{finished.model.pk}/{route}/", {"file": scan.open("rb")})
    api.post(f"/api/v1/models/{finished.model.pk}/evaluate/")
    drain()
    folder = finished.version.dataset.folder
    assert api.delete(f"/api/v1/datasets/{dataset}/?with_dependents=true").status_code == 204
    deletions = api.get("/api/v1/events/?action=deletion").json()["results"]
    assert [row["subject"] for row in deletions] == [f"Run {finished.pk}", f"Dataset {dataset}"]
    database = Path(connection.settings_dict["NAME"])
    files = settings.HOME.glob(f"{database.name}*")
    assert [file.name for file in files if NAME.encode() in file.read_bytes()] == []
    assert not folder.exists()


def test_renaming_a_dataset_renames_its_runs(start, api, pages):
    start()
    # The form offers the present name, so saving a comment sends that back.
    pages.post(f"/runs/{start().pk}/describe/", {"name": f"{NAME}, wider", "comment": "Next"})
    Dataset.objects.update(name="Cohort")
    assert names(api, "runs", "ordering=name") == ["Cohort, auto", "Cohort, wider"]
    assert names(api, "runs", "search=cohort,+wider") == ["Cohort, wider"]


@pytest.mark.parametrize(
    ("dataset_name", "name", "pattern"),
    [
        ("CT", "CT_small, DIRECT", "{dataset}_small, DIRECT"),
        ("a (1)", "a (1), auto", "{dataset}, auto"),
        ("dataset", "Trial 1 of {dataset}", "Trial 1 of {dataset}"),
    ],
)
def test_only_a_whole_name_is_taken_for_the_datasets(dataset_name, name, pattern):
    assert as_pattern(name, dataset_name) == pattern


def test_names_that_were_stored_as_text_are_migrated(start, api, dataset):
    run = start()
    Run.objects.update(name_pattern=f"Trial 2 of {NAME}, auto")
    subjects = [f"Dataset 9, {NAME}", f"Run 4, {NAME},\nauto", "Batch 3, for model 1"]
    Event.objects.all().delete()
    Event.objects.bulk_create(Event(action="upload", subject=each) for each in subjects)
    import_module("webapp.searches.migrations.0005_name_pattern").refer_to_datasets(apps, None)
    import_module("webapp.accounts.migrations.0005_events_without_names").forget_names(apps, None)
    run.refresh_from_db()
    assert run.name == f"Trial 2 of {NAME}, auto"
    assert run.shared_name == f"Trial 2 of Dataset {dataset}, auto"
    migrated = Event.objects.order_by("pk").values_list("subject", flat=True)
    assert list(migrated) == ["Dataset 9", "Run 4", "Batch 3, for model 1"]
