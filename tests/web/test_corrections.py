"""Renaming, correcting and cancelling a dataset's import lose nothing unasked."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from nas_engine.core.errors import InputError
from tests.data.samples import sheet
from tests.web.cohorts import as_zip, graded_pictures, known_volumes
from tests.web.support import drain, upload
from webapp.datasets import services
from webapp.datasets.models import Dataset, DatasetVersion, Upload

MERGED = {"class_0": "raised", "class_1": "low", "class_2": "raised"}
RENAMES = {"high": "raised", "middle": "raised"}


@pytest.fixture
def address(api, tmp_path):
    return f"/datasets/{upload(api, as_zip(graded_pictures(tmp_path)))['id']}/"


@pytest.fixture
def state(api, address):
    return lambda: drain() or api.get(f"/api/v1{address}").json()


def sent_ahead(api, files):
    sent = api.post("/api/v1/uploads/").json()["id"]
    parts = [SimpleUploadedFile("file", path.read_bytes()) for path in files.values()]
    api.post(f"/api/v1/uploads/{sent}/files/", {"file": parts, "path": list(files)})
    return sent


def answered(pages, address, fields, answer):
    question = pages.post(address, fields).context["form"].question
    return pages.post(address, fields | {"asked": question.text, "answer": answer})


def test_renames_are_kept_when_the_same_column_is_typed(pages, address, state):
    pages.post(f"{address}correct/", MERGED | {"label_column": "Label"})
    assert state()["summary"]["classes"] == {"low": 8, "raised": 16}


def test_renames_outlast_a_typo_and_go_only_when_the_user_says(pages, address, state):
    form = f"{address}correct/"
    assert "high → raised" in pages.post(form, MERGED | {"label_column": "lable"}).text
    assert state()["version"] == 1
    answered(pages, form, MERGED | {"label_column": "lable"}, "keep")
    assert (state()["status"], state()["options"]["class_renames"]) == ("failed", RENAMES)
    reopened = pages.get(form).context["form"]
    assert {field.name: field.value() for field in reopened.class_fields()} == MERGED
    answered(pages, form, MERGED | {"label_column": "side"}, "drop")
    assert state()["summary"]["classes"] == {"left": 12, "right": 12}


def test_a_form_from_before_another_import_changes_nothing(api, pages, address, state):
    attempt = pages.get(f"{address}correct/").context["form"].attempt
    api.post(f"/api/v1{address}reimport/", {"options": {"label_column": "side"}}, format="json")
    drain()
    reply = pages.post(f"{address}correct/", MERGED | {"attempt": attempt}, follow=True)
    assert "imported again meanwhile" in reply.text and state()["version"] == 2


def test_a_failed_correction_leaves_it_usable_and_is_discarded(
    api, pages, address, state, tmp_path
):
    wrong = sheet(tmp_path / "more.csv", "file,age", "x1,50").open("rb")
    api.post(f"/api/v1{address}sheets/", {"file": wrong, "options": '{"label_column": "no"}'})
    assert [state()[key] for key in ("status", "version", "usable_version")] == ["failed", 2, 1]
    for page in (pages.get("/").text, pages.get(address).text):
        assert "status done" in page and "correction failed" in page and "status failed" not in page
    pages.post(f"{address}control/", {"action": "discard"})
    assert [state()[key] for key in ("status", "version", "sheets")] == ["done", 1, []]
    assert not list(Dataset.objects.get().folder.rglob("more.csv"))
    assert "no failed correction" in api.post(f"/api/v1{address}discard/").json()["detail"]


def test_an_import_is_cancelled_and_can_be_made_again(api, pages, tmp_path, monkeypatch):
    file = as_zip(graded_pictures(tmp_path)).open("rb")
    address = f"/datasets/{api.post('/api/v1/datasets/', {'file': file}).json()['id']}/"
    read = DatasetVersion.read

    def cancelled_meanwhile(version, progress):
        manifest = read(version, progress)
        assert api.post(f"/api/v1{address}cancel/").json()["status"] == "cancelled"
        return manifest

    with monkeypatch.context() as patch:
        patch.setattr(DatasetVersion, "read", cancelled_meanwhile)
        drain()
    assert "The import was cancelled" in pages.get(address).text
    assert not DatasetVersion.objects.get().manifest_path.exists()
    assert "not being imported" in api.post(f"/api/v1{address}cancel/").json()["detail"]
    pages.post(f"{address}correct/", {"split_seed": "1,000"})
    drain()
    again = api.get(f"/api/v1{address}").json()
    assert (again["status"], again["options"]) == ("done", {"split_seed": 1000})


def test_a_dataset_is_renamed_and_a_dot_is_no_ending(api, pages, address, state, picture):
    assert state()["name"] == "study v1.2"
    assert api.patch(f"/api/v1{address}", {"name": "Pilot"}).json()["name"] == "Pilot"
    assert api.patch(f"/api/v1{address}", {"name": " "}).status_code == 400
    pages.post(f"{address}rename/", {"name": "Main study"})
    assert state()["name"] == "Main study"
    folder = sent_ahead(api, {"study v1.2/a.png": picture})
    assert api.post("/api/v1/datasets/", {"upload": folder}).json()["name"] == "study v1.2"


def test_a_zip_and_its_sheet_are_imported_together(api, tmp_path):
    folder = graded_pictures(tmp_path)
    files = {"images.zip": as_zip(folder / "images"), "labels.csv": folder / "labels.csv"}
    api.post("/api/v1/datasets/", {"upload": sent_ahead(api, files)})
    drain()
    [dataset] = api.get("/api/v1/datasets/").json()["results"]
    assert (dataset["sheets"], dataset["summary"]["images"]) == (["labels.csv"], 24)


def test_an_upload_used_twice_at_once_gives_one_dataset(api, picture):
    sent = Upload.objects.get(pk=sent_ahead(api, {"a.png": picture}))

    def submit(_):
        # Each has found the upload, as two requests have once they pass validation.
        try:
            return services.create_dataset(sent.user, upload=Upload(pk=sent.pk, key=sent.key)).name
        except InputError as error:
            return str(error).partition(",")[0]
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(submit, range(2))) == {"a.png", "These files have been used already"}
    assert (Dataset.objects.get().originals / "a.png").exists()


@pytest.mark.parametrize(("unit", "version"), [("SUV", 2), ("", 1)])
def test_the_unit_of_volumes_is_asked_once(api, pages, tmp_path, unit, version):
    address = f"/datasets/{upload(api, as_zip(known_volumes(tmp_path)))['id']}/"
    assert "What unit" in pages.get(address).text
    for _ in range(2):
        pages.post(f"{address}unit/", {"unit": unit})
    drain()
    dataset = api.get(f"/api/v1{address}").json()
    assert (dataset["version"], dataset["summary"]["units"]) == (version, unit or None)
    assert "What unit" not in pages.get(address).text
