import os
from datetime import timedelta
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from tests.web.support import drain, upload
from webapp.datasets.models import Dataset, Upload
from webapp.housekeeping.sweeping import sweep
from webapp.jobs.reconciler import reconcile


@pytest.fixture
def send(api):
    address = f"/api/v1/uploads/{api.post('/api/v1/uploads/').json()['id']}/files/"

    def send(files):
        parts = [SimpleUploadedFile("file", content) for content in files.values()]
        return api.post(address, {"file": parts, "path": list(files)}).json()

    return send


@pytest.fixture
def server_folder(settings, lesions, tmp_path):
    settings.IMPORT_FOLDERS = [tmp_path / "allowed"]
    ZipFile(lesions).extractall(tmp_path / "allowed" / "study")
    return tmp_path / "allowed" / "study"


def imported(api, **fields):
    response = api.post("/api/v1/datasets/", fields)
    drain()
    return api.get(f"/api/v1/datasets/{response.json()['id']}/").json()


def test_a_folder_sent_in_batches_imports_like_its_zip(api, send, lesions):
    with ZipFile(lesions) as archive:
        files = [(name, archive.read(name)) for name in archive.namelist()]
    for batch in (files[:100], files[:100], files[100:]):
        state = send(dict(batch))
    assert (state["files"], state["size"]) == (161, sum(len(content) for _, content in files))
    dataset = imported(api, upload=state["id"])
    assert dataset["summary"] == upload(api, lesions)["summary"] and not Upload.objects.exists()


@pytest.mark.parametrize(
    "path", ["../out.png", "/tmp/out.png", "a/../../out.png", "a/1.png/2.png", "a", "x" * 300]
)
def test_a_path_cannot_leave_the_upload_or_break_it(send, path):
    send({"a/1.png": b"1"})
    assert "not a usable path" in send({path: b"2"})["detail"]
    assert [file.name for file in Upload.objects.get().folder.rglob("*.png")] == ["1.png"]


@pytest.mark.parametrize("variable", ["MEDNAS_MAX_UPLOAD_BYTES", "MEDNAS_MAX_FILES"])
def test_limits_hold_across_batches(send, monkeypatch, variable):
    monkeypatch.setenv(variable, "2")
    assert send({"1": b"1", "2": b"2"})["files"] == 2
    assert variable in send({"3": b"3"})["detail"]


def test_a_bad_option_on_the_form_does_not_cost_the_upload(pages, send, lesions):
    sent = send({"lesions.zip": lesions.read_bytes()})["id"]
    assert (
        f'name="upload" value="{sent}"'
        in pages.post("/datasets/new/", {"upload": sent, "val_share": "9"}).text
    )
    assert (
        pages.post("/datasets/new/", {"upload": sent}).url
        == Dataset.objects.get().get_absolute_url()
    )


def test_an_abandoned_upload_is_deleted(send, settings):
    send({"1.png": b"1"})
    folder = Upload.objects.get().folder
    os.utime(folder, (0, 0))
    sweep()
    assert folder.exists()
    Upload.objects.update(updated=timezone.now() - timedelta(days=2))
    (settings.HOME / "swept").unlink(missing_ok=True)
    reconcile()
    assert not folder.exists() and not Upload.objects.exists()


def test_a_server_folder_is_copied_without_what_its_links_lead_out_to(api, server_folder, picture):
    (server_folder / "images/link.png").symlink_to(picture)
    dataset = imported(api, folder=server_folder)
    assert (dataset["name"], dataset["summary"]["images"]) == ("study", 160)
    assert any("link.png" in line and "outside" in line for line in dataset["summary"]["problems"])
    (server_folder / "labels.csv").unlink()
    api.post(f"/api/v1/datasets/{dataset['id']}/reimport/", {}, format="json")
    drain()
    assert api.get(f"/api/v1/datasets/{dataset['id']}/").json()["summary"] == dataset["summary"]


def test_only_allowed_server_folders_are_read(api, server_folder, settings, tmp_path):
    def refusal(path):
        return api.post("/api/v1/datasets/", {"folder": path}).json()["detail"]

    (server_folder / "way-out").symlink_to(tmp_path)
    for path in (tmp_path, server_folder / "../..", server_folder / "way-out"):
        assert "must come from within" in refusal(path)
    assert "no such file" in refusal(server_folder / "absent")
    settings.IMPORT_FOLDERS = [settings.HOME.parent]
    assert "must come from within" in refusal(settings.HOME / "datasets")
    settings.IMPORT_FOLDERS = []
    assert "MEDNAS_IMPORT_FOLDERS" in refusal(server_folder)
