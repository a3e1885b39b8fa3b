"""Finding, deleting and downloading recorded predictions, and cancelling a batch."""

import csv
import io
import tracemalloc

import pytest
from django.contrib.auth.models import User

from tests.web.cohorts import as_zip, graded_pictures
from tests.web.rows import finished_run, predictions
from tests.web.support import csv_text, drain, teammate, upload
from webapp.accounts.models import Event
from webapp.common import streaming
from webapp.predictions.models import Batch, Prediction


@pytest.fixture
def model(api, tmp_path):
    upload(api, as_zip(graded_pictures(tmp_path)))
    return finished_run().model


def user(name="owner"):
    return User.objects.get(username=name)


def files():
    return sorted(Prediction.objects.values_list("file", flat=True))


def test_all_that_a_search_found_is_deleted_and_nothing_newer(model, pages):
    predictions(model, user(), ["smith-1.png", "smith-2.png", "jones.png"])
    page = pages.get(f"/models/{model.pk}/history/?search=SMITH")
    assert [row.file for row in page.context["page"]] == ["smith-2.png", "smith-1.png"]
    predictions(model, user(), ["smith-3.png"])
    newest = {"up_to": page.context["deletable"]["pk__max"]}
    pages.post(f"/models/{model.pk}/history/delete/?search=SMITH", newest)
    assert files() == ["jones.png", "smith-3.png"]
    assert Event.objects.first().subject == f"2 predictions of model {model.pk}"


def test_only_an_owner_deletes_someone_elses(model, api, pages):
    member = teammate(api, model.project.pk, "member")[0]
    rows = predictions(model, user(), ["owners.png"])
    rows += predictions(model, user("member"), ["members.png", "kept.png"])
    address = f"/models/{model.pk}/history/delete/"
    member.post(address, {"prediction": [rows[0].pk, rows[1].pk]})
    assert files() == ["kept.png", "owners.png"]
    pages.post(address, {"prediction": [rows[2].pk]})
    assert files() == ["owners.png"]


def test_the_table_has_every_row_and_the_classes_of_every_model(model, api, monkeypatch):
    monkeypatch.setattr(streaming, "ROWS_AT_ONCE", 2)
    predictions(model, user(), ["=1.png", "2.png", "3.png", "4.png"])
    answer = {"label": "ç", "probabilities": {"ç": 1.0}, "used": {"box": [1, 2, 3, 4]}}
    finished_run().model.predictions.create(file="5.png", **answer)
    rows = list(csv.DictReader(io.StringIO(csv_text(api.get("/api/v1/predictions/?format=csv")))))
    assert [row["file"] for row in rows] == ["5.png", "4.png", "3.png", "2.png", "'=1.png"]
    assert (rows[0]["probabilities.ç"], rows[0]["used.box"]) == ("1.0", "1; 2; 3; 4")
    assert (rows[1]["probabilities.a"], rows[1]["probabilities.ç"]) == ("0.75", "")
    assert Event.objects.first().subject == "predictions"


def test_ten_times_the_rows_take_no_more_memory(model, api, monkeypatch):
    monkeypatch.setattr(streaming, "ROWS_AT_ONCE", 100)

    def peak_with(more):
        predictions(model, user(), [f"{'x' * 500}.png"] * more)
        tracemalloc.start()
        reply = api.get("/api/v1/predictions/?format=csv")
        lines = sum(piece.count(b"\n") for piece in reply.streaming_content)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert lines == 1 + Prediction.objects.count()
        return peak

    few = peak_with(300)
    assert peak_with(2700) < 1.5 * few


def test_a_batch_is_cancelled_by_its_sender_and_its_scans_go(model, api, pages, picture):
    member = teammate(api, model.project.pk, "member")[1]
    api.post(f"/api/v1/models/{model.pk}/batches/", {"file": picture.open("rb")})
    batch = Batch.objects.get()
    assert member.post(f"/api/v1/batches/{batch.pk}/cancel/").status_code == 403
    assert 'id="cancel"' in pages.get(batch.get_absolute_url()).text
    pages.post(f"/batches/{batch.pk}/cancel/")
    drain()
    assert (Batch.objects.get().status, batch.folder.exists(), files()) == ("cancelled", False, [])
    assert "is cancelled" in api.post(f"/api/v1/batches/{batch.pk}/cancel/").json()["detail"]
