import json
from zipfile import ZipFile

from tests.web.support import current, drain, upload
from webapp.datasets.models import Dataset


def test_an_upload_is_imported_and_summarised(api, pages, lesions):
    dataset = upload(api, lesions, name="<b>Mine</b>", options=json.dumps({"test_share": 0}))
    assert (dataset["status"], dataset["summary"]["groups"]) == ("done", 80)
    assert dataset["summary"]["splits"] == {"train": 136, "val": 24, "test": 0}
    for address in ("/", f"/datasets/{dataset['id']}/", "/runs/new/"):
        assert "&lt;b&gt;Mine" in (page := pages.get(address).text) and "<b>Mine" not in page


def test_a_failed_import_names_the_file_and_leaves_only_the_upload(api, tmp_path):
    (path := tmp_path / "notes.zip").write_text("not a zip")
    dataset = upload(api, path)
    assert dataset["status"] == "failed" and dataset["error"].startswith("notes.zip")
    folder = Dataset.objects.get().folder
    assert [file.name for file in folder.iterdir()] == ["originals"]
    refusal = api.post("/api/v1/runs/", {"dataset": dataset["id"]}, format="json")
    assert "could not be imported" in refusal.json()["detail"]
    assert api.delete(f"/api/v1/datasets/{dataset['id']}/").status_code == 204
    assert not folder.exists()


def test_a_second_file_is_refused_and_not_dropped(api, lesions, hearts):
    response = api.post("/api/v1/datasets/", {"file": [lesions.open("rb"), hearts.open("rb")]})
    assert response.status_code == 400 and "Give one" in response.json()["errors"]["file"][0]


def test_a_bad_option_keeps_nothing(api, lesions, settings):
    before = set((settings.HOME / "datasets").iterdir())
    fields = {"file": lesions.open("rb"), "options": '{"val_share": 2}'}
    assert api.post("/api/v1/datasets/", fields).json()["setting"] == "val_share"
    assert not Dataset.objects.exists() and set((settings.HOME / "datasets").iterdir()) == before


def test_the_page_names_unreadable_files_and_the_risk_of_no_patient_ids(
    api, pages, lesions, tmp_path
):
    with ZipFile(lesions) as source, ZipFile(tmp_path / "folders.zip", "w") as archive:
        for number in range(30):
            archive.writestr(
                f"{'ab'[number % 2]}/{number}.png", source.read(f"images/synthetic-{number}-0.png")
            )
        archive.writestr("a/broken.png", source.read("images/synthetic-40-0.png")[:300])
    page = pages.get(f"/datasets/{upload(api, tmp_path / 'folders.zip')['id']}/").text
    assert "a/broken.png" in page and "cut short" in page and "No patient ids" in page


def test_classes_are_merged_without_a_new_upload(api, pages, hearts):
    address = f"/datasets/{upload(api, hearts)['id']}/"
    assert "patchy (40)" in pages.get(f"{address}correct/").text
    pages.post(f"{address}correct/", {"class_0": "raised", "class_1": "faint", "class_2": "raised"})
    drain()
    dataset = api.get(f"/api/v1{address}").json()
    assert (dataset["version"], dataset["summary"]["classes"]) == (2, {"faint": 40, "raised": 80})


def test_a_correction_changes_no_earlier_run_and_a_failed_one_loses_nothing(api, pages, finished):
    address = f"/datasets/{finished.version.dataset_id}/"
    api.post(f"/api/v1{address}reimport/", {"options": {"label_column": "nothing"}}, format="json")
    drain()
    assert "nothing" in api.get(f"/api/v1{address}").json()["error"]
    assert "Version 1, shown below, stays in use" in pages.get(address).text
    assert current(finished).version.number == 1
    assert "searches have used it" in api.delete(f"/api/v1{address}").json()["detail"]
