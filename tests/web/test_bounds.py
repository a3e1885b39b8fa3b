"""Requests that are too deep, or that meet a full disk, get a clear answer and leave no harm."""

import errno
import io
import os
import sqlite3
import tarfile
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError

from nas_engine.core import trees
from tests.web.support import drain, upload
from webapp.datasets.models import Dataset, Upload
from webapp.housekeeping import backup
from webapp.housekeeping.sweeping import sweep

TOO_DEEP, TOO_LONG = "a/" * 51 + "1.png", ("é" * 100 + "/") * 6 + "1.png"
CAUSES = [(TOO_DEEP, "50 folders deep"), ("a/" * 1200 + "1", "50 folders"), (TOO_LONG, "1,024")]


def send(api, *paths):
    address = f"/api/v1/uploads/{api.post('/api/v1/uploads/').json()['id']}/files/"
    return api.post(
        address, {"file": [SimpleUploadedFile("f", b"1") for _ in paths], "path": paths}
    )


def bury(folder, depth):
    """A file deeper than an upload may now put one, made without naming its whole path."""
    place = os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("a", dir_fd=place)
        place, above = os.open("a", os.O_RDONLY, dir_fd=place), place
        os.close(above)
    os.close(os.open("deep.png", os.O_CREAT, dir_fd=place))
    os.close(place)


@pytest.mark.parametrize(("path", "cause"), CAUSES, ids=["deep", "very deep", "long"])
def test_a_path_past_the_limits_is_refused_in_an_upload_and_in_a_zip(api, path, cause, tmp_path):
    reply = send(api, "fine.png", path)
    assert reply.status_code == 400 and cause in reply.json()["detail"]
    assert len(reply.json()["detail"]) < 200 and not Upload.objects.get().folder.exists()
    with ZipFile(tmp_path / "deep.zip", "w") as archive:
        archive.writestr(path, b"1")
    assert cause in upload(api, tmp_path / "deep.zip")["error"]


def test_a_path_at_the_limits_is_taken(api):
    assert send(api, "a/" * 50 + "1.png", ("b" * 203 + "/") * 5 + "1234").json()["files"] == 2


@pytest.mark.parametrize("depth", [1200, 2500])
def test_a_home_that_holds_deep_folders_recovers(
    api, pages, lesions, depth, settings, tmp_path, request
):
    settings.IMPORT_FOLDERS = [tmp_path]
    ZipFile(lesions).extractall(tmp_path / "study")
    pk = api.post("/api/v1/datasets/", {"folder": tmp_path / "study"}).json()["id"]
    drain()
    dataset = Dataset.objects.get()
    bury(dataset.originals, depth)
    (trash := settings.HOME / "uploading" / "deleted-earlier").mkdir()
    bury(trash, depth)

    sweep()
    assert not trash.exists() and pages.get("/server/").status_code == 200
    api.post(f"/api/v1/datasets/{pk}/reimport/")
    drain()
    assert "50 folders deep" in api.get(f"/api/v1/datasets/{pk}/problems/").text
    backup.write_backup(saved := io.BytesIO())
    members = tarfile.TarFile(fileobj=io.BytesIO(saved.getvalue())).getmembers()
    names = [member.name for member in members if member.isfile()]
    assert sum(name.endswith(".png") for name in names) == 160 + (depth == 1200)
    (restored := tmp_path / "restored").mkdir()
    request.addfinalizer(lambda: trees.remove(restored))  # pytest's own tidying would overflow
    backup._unpack(io.BytesIO(saved.getvalue()), restored)
    assert len(list(trees.files_under(restored))) == len(names)
    assert api.delete(f"/api/v1/datasets/{pk}/").status_code == 204
    assert not dataset.folder.exists() and not list(trash.parent.glob("deleted-*"))


@pytest.mark.parametrize("depth", [33, 900, 100_000])
def test_deeply_nested_json_is_refused_in_a_body_and_in_a_form(api, depth):
    nested = "[" * depth + "]" * depth
    for reply in (
        api.post("/api/v1/runs/", nested, content_type="application/json"),
        api.post("/api/v1/datasets/", {"options": nested}),
    ):
        assert reply.status_code == 400
        assert reply.json() == {
            "detail": "The JSON is nested more than 32 deep, which is the limit.",
            "errors": {},
        }


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def database_full(*_, **__):
    database = sqlite3.connect(":memory:")
    try:
        database.executescript("PRAGMA max_page_count = 1; CREATE TABLE more (rows)")
    except sqlite3.OperationalError as error:
        raise OperationalError from error


def test_with_no_memory_to_spare_the_answer_says_so(api, dataset, monkeypatch):
    def turned_away(_):
        raise MemoryError

    monkeypatch.setattr("nas_engine.core.memory.reserve", turned_away)
    reply = api.get(f"/api/v1/datasets/{dataset}/slice/")
    assert reply.status_code == 503 and "too little memory" in reply.json()["detail"]


def test_with_no_disk_left_the_answer_says_so(finished, api, pages, picture, monkeypatch):
    model = f"/api/v1/models/{finished.model.pk}/"
    pages.raise_request_exception = False

    def predict(client=api, address=f"{model}predict/"):
        return client.post(address, {"file": picture.open("rb")})

    receiving = "django.core.files.uploadhandler.TemporaryFileUploadHandler.receive_data_chunk"
    for place, failure, ask in (
        (receiving, no_space, predict),
        (receiving, no_space, lambda: predict(pages, f"/models/{finished.model.pk}/predict/")),
        ("webapp.predictions.models.Prediction.save", database_full, predict),
        ("pathlib.Path.mkdir", no_space, lambda: send(api, "a/1.png")),
        ("zipfile.ZipFile.write", no_space, lambda: api.get(f"{model}download/")),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(place, failure)
            reply = ask()
        assert reply.status_code == 503 and "cannot write to its disk" in reply.text
    assert reply.json()["errors"] == {} and predict().status_code == 200
