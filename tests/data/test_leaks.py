"""What belongs together stays on one side, and a given split is not lost."""

import pytest
from PIL import Image

from tests.data.samples import (
    class_folders,
    dicom,
    imported,
    mentions,
    noise,
    picture,
    sheet,
    smooth,
)


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_split_keeps_near_duplicates_together(tmp_path, seed):
    for number in range(12):
        path = picture(tmp_path / "ab"[number % 2] / f"{number}.png", smooth(number))
        Image.open(path).resize((120, 90)).save(path.with_suffix(".jpg"))
    manifest = imported(tmp_path, split_seed=seed)
    assert len(manifest.cases) == 24
    assert len({(case.file[:-4], case.split) for case in manifest.cases}) == 12
    assert not mentions(manifest, "different splits:")


def test_a_dataset_whose_scans_all_look_alike_can_still_be_split(tmp_path):
    for number in range(12):
        picture(tmp_path / "ab"[number % 2] / f"{number}.png", smooth(number % 2) // 2 + number)
    manifest = imported(tmp_path)
    assert manifest.summary()["splits"] == {"train": 8, "val": 2, "test": 2}
    assert mentions(manifest, "near duplicates that lie in different splits")


def test_studies_of_one_dicom_patient_are_one_patient(tmp_path):
    for number in range(24):
        dicom(tmp_path / f"s{number}.dcm", noise(number, (8, 8)), PatientID=f"id{number % 8}")
    rows = [f"s{number},{'ab'[number % 2]},{number}" for number in range(24)]
    sheet(tmp_path / "labels.csv", "file,label,study id", *rows)
    cases = imported(tmp_path).cases
    assert len({(int(case.file[1:-4]) % 8, case.group, case.split) for case in cases}) == 8
    assert imported(tmp_path, group_column="study id").summary()["groups"] == 24
    sheet(tmp_path / "labels.csv", "file,label,patient id", *rows)
    assert imported(tmp_path).summary()["groups"] == 24


def test_split_folders_with_longer_names_are_not_classes(tmp_path):
    class_folders(tmp_path / "chest_train", 6)
    class_folders(tmp_path / "chest_test", 2, seed=1)
    manifest = imported(tmp_path)
    assert manifest.classes == ["benign", "malignant"]
    assert all(("_test/" in case.file) == (case.split == "test") for case in manifest.cases)


@pytest.mark.parametrize("classes", [["post-test", "pre-test"], ["after training", "stress test"]])
def test_classes_may_mention_a_split(tmp_path, classes):
    assert imported(class_folders(tmp_path, classes=classes)).classes == classes
