import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from nas_engine.core.errors import InputError
from nas_engine.data.importing.dataset import read_dataset
from nas_engine.data.manifest import Manifest
from tests.data.samples import (
    block,
    class_folders,
    imported,
    mentions,
    noise,
    picture,
    prepared,
    smooth,
    zipped,
)


@pytest.fixture
def root(tmp_path):
    return class_folders(tmp_path / "data")


def test_a_folder_and_its_wrapped_zip_are_the_same_dataset(root, tmp_path_factory):
    manifest = imported(root)
    upload = zipped(root.parent, tmp_path_factory.mktemp("uploads") / "stored")
    assert imported(upload).fingerprint == manifest.fingerprint
    assert imported(root, split_seed=1).fingerprint != manifest.fingerprint
    summary = json.loads(json.dumps(manifest.summary()))
    assert summary["class_splits"]["benign"] == {"train": 4, "val": 1, "test": 1}
    assert (summary["channels"], summary["native_size"]) == (3, [12, 16])


def test_a_manifest_survives_saving_and_checks_its_version(root, tmp_path):
    manifest, path = imported(root), tmp_path / "manifest.json"
    manifest.save(path)
    assert Manifest.load(path) == manifest
    manifest.model_copy(update={"format_version": 99}).save(path)
    with pytest.raises(InputError, match="made by a newer mednas"):
        Manifest.load(path)


def test_a_summary_stays_small(root):
    summary = imported(root).model_copy(update={"problems": ["x" * 100] * 100_000}).summary()
    assert len(json.dumps(summary)) < 30_000
    assert summary["problem_count"] == 100_000


def test_split_folders_are_kept_and_validation_comes_from_training(tmp_path):
    class_folders(tmp_path / "Training" / "images", 6)
    class_folders(tmp_path / "test", 2, seed=1)
    manifest = imported(tmp_path)
    assert manifest.summary()["splits"] == {"train": 10, "val": 2, "test": 4}
    assert all(case.file.startswith("test/") == (case.split == "test") for case in manifest.cases)
    redrawn = imported(tmp_path, val_per_class=3, test_per_class=1)
    assert redrawn.summary()["class_splits"]["benign"] == {"train": 4, "val": 3, "test": 1}


def test_folders_inside_a_class_are_patients(tmp_path):
    for number in range(16):
        picture(tmp_path / "ab"[number % 2] / f"p{number % 8}" / f"{number}.png", noise(number))
    manifest = imported(tmp_path)
    assert len({(case.group, case.split) for case in manifest.cases}) == 8


@pytest.mark.parametrize(
    "pattern",
    [
        "{0}/{1}_segmentation.png",
        "{0}/{1}-Mask.png",
        "masks/{0}/{1}.png",
        "{0}/masks/{1}.bmp",
        "GroundTruth/{1}.png",
    ],
)
def test_masks_are_paired_and_never_counted_as_images(root, pattern):
    for file in sorted(root.rglob("*.png")):
        picture(root / pattern.format(file.parent.name, file.stem), block((24, 32), np.s_[4:9]))
    manifest = imported(root)
    assert (len(manifest.cases), manifest.files["skipped"]) == (12, 0)
    assert manifest.cases[0].mask == pattern.format("benign", "benign0")


def test_unusable_and_unnamed_masks_are_reported(root):
    picture(root / "benign/benign0_mask.png", np.zeros((12, 16), np.uint8))
    picture(root / "benign/benign1_mask.png", block((16, 12), np.s_[4:9]))
    picture(root / "benign/benign2_mask.png", smooth(0))
    picture(root / "benign/benign3_outline.png", block((12, 16), np.s_[4:9]))
    picture(root / "benign/other_mask.png", block((12, 16), np.s_[4:9]))
    manifest = imported(root)
    assert (len(manifest.cases), manifest.has_masks) == (12, False)
    assert mentions(manifest, "benign0_mask", "empty")
    assert mentions(manifest, "benign1_mask", "proportions")
    assert mentions(manifest, "benign2_mask", "looks like a scan")
    assert mentions(manifest, "benign3_outline", "is a mask")
    assert mentions(manifest, "other_mask", "named like a mask")


def test_unusable_files_are_skipped_with_their_cause(root):
    (root / "benign/cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    (root / "benign/notes.docx").write_text("notes")
    (root / "benign/._benign0.png").write_text("resource fork")
    picture(root / "benign/deep.png", noise(0, (12, 16), 4096, np.uint16))
    picture(root / "loose.png", noise(50))
    manifest = imported(root)
    assert manifest.files == {"total": 17, "used": 12, "skipped": 5}
    for name, cause in [
        ("cut.jpg", "cut short"),
        ("notes.docx", "not a scan"),
        ("._benign0", "ignored"),
        ("deep.png", "16-bit"),
        ("loose.png", "not in a class folder"),
    ]:
        assert mentions(manifest, name, cause)


def test_grey_saved_as_colour_has_one_channel(root):
    for file in root.rglob("*.png"):
        Image.open(file).convert("L").convert("RGB").save(file)
    assert imported(root).channels == 1


def test_copies_leave_training_but_given_splits_stay_whole(tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        class_folders(tmp_path / split, 3, seed=seed)
    shutil.copy(tmp_path / "val/benign/benign0.png", tmp_path / "train/benign/leak.png")
    shutil.copy(tmp_path / "test/benign/benign0.png", tmp_path / "train/malignant/clash.png")
    picture(tmp_path / "train/benign/large.png", smooth(7))
    Image.fromarray(smooth(7)).resize((120, 90)).save(tmp_path / "test/benign/small.jpg")
    manifest = imported(tmp_path)
    assert manifest.summary()["splits"] == {"train": 7, "val": 6, "test": 7}
    assert mentions(manifest, "leak.png", "left out of training")
    assert mentions(manifest, "clash.png", "another label")
    assert mentions(manifest, "large.png", "near duplicate", "small.jpg")


def test_links_and_zip_entries_never_lead_outside(root, tmp_path):
    upload = zipped(root, tmp_path / "a.zip")
    outside = picture(tmp_path / "outside.png", noise(70))
    (root / "benign/link.png").symlink_to(outside)
    (root / "linked").symlink_to(tmp_path)
    with zipfile.ZipFile(upload, "a") as archive:
        archive.writestr("../up.png", outside.read_bytes())
        archive.writestr("benign\\windows.png", outside.read_bytes())
    assert len(imported(root).cases) == 12
    assert mentions(imported(root), "link.png", "outside")
    assert mentions(imported(upload), "../up.png", "outside")
    assert "benign/windows.png" in [case.file for case in imported(upload).cases]


def test_a_file_swapped_for_a_link_after_import_is_not_followed(root, tmp_path):
    manifest = imported(root)
    (root / "benign/benign0.png").unlink()
    (root / "benign/benign0.png").symlink_to(picture(tmp_path / "outside.png", noise(70)))
    with pytest.raises(InputError, match=r"benign0\.png: it leads outside"):
        prepared(root, tmp_path / "store", manifest)


@pytest.mark.parametrize("limit", ["FILES", "UNPACKED_BYTES", "FILE_BYTES", "CLASSES"])
def test_limits_are_adjustable_and_named(root, tmp_path, monkeypatch, limit):
    monkeypatch.setenv(f"MEDNAS_MAX_{limit}", "1")
    with pytest.raises(InputError, match=f"MEDNAS_MAX_{limit}"):
        imported(zipped(root, tmp_path / "a.zip"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.mkdir(), "no scans"),
        (lambda path: None, "no such file"),
        (lambda path: path.write_text("hello"), "not a folder, a zip"),
        (lambda path: path.write_bytes(b"PK\x03\x04 and no more"), "zip is cut short"),
        (lambda path: class_folders(path, classes=["only"]), "no labels"),
        (lambda path: class_folders(path, count=1), "too few patients"),
    ],
)
def test_an_unusable_dataset_gets_one_message_without_a_server_path(tmp_path, make, cause):
    make(tmp_path / "stored")
    with pytest.raises(InputError, match=f"^study.zip: .*{cause}") as refusal:
        read_dataset(tmp_path / "stored", name="study.zip")
    assert "stored" not in str(refusal.value)


def medmnist(path, shape=(8, 8), labels=None):
    labels = np.arange(22)[:, None] % 11 if labels is None else labels
    arrays = {}
    for seed, split in enumerate(("train", "val", "test")):
        arrays |= {f"{split}_images": noise(seed, (22, *shape)), f"{split}_labels": labels}
    np.savez_compressed(path, **arrays)
    return path


@pytest.mark.parametrize(("shape", "rows"), [((8, 8), 22), ((8, 8, 3), 22), ((5, 8, 8), 110)])
def test_medmnist_grey_colour_and_3d(tmp_path, shape, rows):
    store = prepared(medmnist(tmp_path / "a.npz", shape), tmp_path / "store")
    assert store.classes == [str(number) for number in range(11)]
    assert len(store.split("val")) == rows
    np.testing.assert_array_equal(store.split("val").images.ravel(), noise(1, (22, *shape)).ravel())


@pytest.mark.parametrize(
    ("labels", "cause"), [(np.full((22, 14), 2), "not all 0 or 1"), (np.full(22, None), "not safe")]
)
def test_medmnist_refusals(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        imported(medmnist(tmp_path / "a.npz", labels=labels))


def test_medmnist_volumes_without_slices_are_refused(tmp_path):
    with pytest.raises(InputError, match="too small"):
        imported(medmnist(tmp_path / "a.npz", (0, 8, 8)))


def test_light_callers_do_not_import_heavy_libraries(tmp_path):
    script = """
import sys, pathlib
import nas_engine.data.manifest, nas_engine.data.options
assert not {"numpy", "PIL"} & set(sys.modules)
from nas_engine.data.preparing.recipe import Recipe
Recipe(height=8, width=8, channels=3, mean=(0,), std=(1,)).load(pathlib.Path(sys.argv[1]))
assert not {"scipy", "nibabel", "pydicom", "torch", "django"} & set(sys.modules)
"""
    scan = picture(tmp_path / "a.jpg", noise(0))
    assert subprocess.run([sys.executable, "-c", script, scan], check=False).returncode == 0
