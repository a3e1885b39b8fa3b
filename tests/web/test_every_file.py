"""The server accounts for every file that is sent for prediction."""

import csv

from tests.answers.cohorts import lesion, outline
from tests.data import samples
from tests.web.support import drain


def test_a_batch_has_a_row_for_every_file(finished, api, pages, tmp_path):
    folder, model = tmp_path / "new", f"/api/v1/models/{finished.model.pk}/"
    scans = ["GT/pt05.png", "pt01_seg4.png", "pt03.png", "pt04_GT.png"]
    for seed, name in enumerate(scans):
        lesion(folder / name, seed)
    outline(folder / "pt03_mask.png")
    outline(folder / "pt09_mask.png")
    samples.sheet(folder / "labels.csv", "image,label")
    sent = samples.zipped(folder, tmp_path / "new.zip")
    number = api.post(f"{model}batches/", {"file": sent.open("rb"), "anyway": True}).json()["id"]
    drain()

    batch = api.get(f"/api/v1/batches/{number}/").json()
    assert sum(batch["counts"].values()) == 4
    assert [each["file"] for each in batch["refused"]] == ["pt09_mask.png"]
    assert [each["file"] for each in batch["skipped"]] == ["labels.csv", "pt03_mask.png"]
    table = api.get(f"/api/v1/batches/{number}/csv/").content.decode("utf-8-sig")
    rows = list(csv.DictReader(table.splitlines()))
    assert len(rows) == 7 and [row["file"] for row in rows if row["label"]] == scans
    page = pages.get(f"/batches/{number}/").text
    assert [row["file"] for row in rows if row["file"] not in page] == []
    assert "holds 4 scans" in api.post(f"{model}predict/", {"file": sent.open("rb")}).text


def test_a_batch_with_no_usable_scan_still_gives_each_reason(finished, api, tmp_path):
    files = [outline(tmp_path / f"{name}_mask.png").open("rb") for name in "ab"]
    number = api.post(f"/api/v1/models/{finished.model.pk}/batches/", {"file": files}).json()["id"]
    drain()
    refused = api.get(f"/api/v1/batches/{number}/").json()["refused"]
    assert [each["file"] for each in refused] == ["a_mask.png", "b_mask.png"]
