"""Whole scans on a common grid, and several kinds of scan as their channels."""

import zipfile

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nas_engine import InputError, Question
from nas_engine.data.preparing.resampling import grid_over, resampled
from tests.data.samples import imported, mentions, prepared, sheet, stored_for

SPOT = np.array([9.0, -6.0, 4.0])  # mm


def volume(path, shape, voxel, values, turn=0, shift=0):
    """`values` gives each voxel's from its distance to the spot. The grid is centred on zero."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("z", turn, degrees=True).as_matrix() * voxel
    affine[:3, 3] = shift - affine[:3, :3] @ (np.array(shape) - 1) / 2
    places = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    path.parent.mkdir(parents=True, exist_ok=True)
    distances = np.linalg.norm(places - SPOT, axis=-1)
    nibabel.save(nibabel.Nifti1Image(values(distances).astype("f4"), affine), path)


def bump(height, floor=0):
    return lambda distances: floor + height * np.exp(-((distances / 7) ** 2))


def pet_with_ct(root, pattern="p{n}/{kind}.nii", turn=0):
    for n in range(8):
        pet, ct = (root / pattern.format(n=n, kind=kind) for kind in ("PET", "CT"))
        volume(pet, (16, 16, 10), (4, 4, 5), bump(5 + n))
        volume(ct, (40, 36, 30), (-1.5, 2, 2), bump(300 + n, -100), turn, shift=3)
    rows = (f"{pattern.format(n=n, kind='PET')},p{n},{'ab'[n % 2]}" for n in range(8))
    sheet(root / "labels.csv", "file,patient,label", *rows)
    return root


@pytest.mark.parametrize("whole_scans", [True, False])
@pytest.mark.parametrize(("axis", "turn"), [("axial", 0), ("coronal", 0), ("sagittal", 25)])
def test_kinds_are_aligned_by_position_and_keep_their_values(tmp_path, axis, turn, whole_scans):
    manifest = imported(root := pet_with_ct(tmp_path / "data", turn=turn), kinds="PET,CT")
    choices = {"image_size": 32, "slice_axis": axis, "whole_scans": whole_scans}
    store = prepared(root, tmp_path / "store", manifest, **choices)
    images = stored_for(store, manifest, "p0/PET.nii")
    pet, ct = np.moveaxis(images[0] if whole_scans else images, -1, 0)
    centres = [ndimage.center_of_mass(each - each.min()) for each in (pet, ct)]
    np.testing.assert_allclose(*centres, atol=0.15)
    assert 3.5 < pet.max() <= 5 and 120 < ct.max() <= 200 and ct.min() == pytest.approx(-100)


@pytest.mark.parametrize("pattern", ["p{n}/{kind}.nii", "{kind}/p{n}.nii", "p{n}_{kind}.nii"])
def test_a_patient_who_lacks_a_kind_is_listed(tmp_path, pattern):
    pet_with_ct(tmp_path, pattern)
    (tmp_path / pattern.format(n=3, kind="CT")).unlink()
    (tmp_path / pattern.format(n=4, kind="PET")).unlink()
    manifest = imported(tmp_path, kinds="pet, ct")
    assert (len(manifest.cases), manifest.channels, manifest.kind) == (6, 2, "PET, CT")
    assert all(c.other_kinds[0].name == c.file.replace("PET", "CT") for c in manifest.cases)
    assert mentions(manifest, "p3", "no CT scan goes") and mentions(manifest, "p4", "no PET scan")


def test_kinds_that_lie_apart_are_skipped(tmp_path):
    volume(pet_with_ct(tmp_path) / "p2/CT.nii", (40, 36, 30), (2, 2, 2), bump(1, -9), shift=60)
    assert mentions(imported(tmp_path, kinds="PET,CT"), "p2/CT.nii lies elsewhere")


def test_joining_the_kinds_is_offered(tmp_path):
    sheet(
        pet_with_ct(tmp_path) / "labels.csv", "patient,label", *(f"p{n},{n % 2}" for n in range(8))
    )
    with pytest.raises(Question, match="kinds=PET,CT"):
        imported(tmp_path)
    with pytest.raises(InputError, match="no scans of the kind 'T2'"):
        imported(tmp_path, kinds="PET,T2")


def test_mri_is_scaled_scan_by_scan_unless_it_is_a_measurement(tmp_path):
    for n in range(8):
        for kind in ("T2", "ADC"):
            path = tmp_path / "data" / "ab"[n % 2] / f"p{n}_{kind}.nii"
            volume(path, (16, 16, 8), (4, 4, 4), bump(100 * (n + 1), 20 * (n + 1)))
    manifest = imported(tmp_path / "data", kinds="T2,ADC")
    store = prepared(tmp_path / "data", tmp_path / "store", manifest, whole_scans=True)
    first, third = (stored_for(store, manifest, f"a/p{n}_T2.nii") for n in (0, 2))
    np.testing.assert_allclose(third, first * [1, 3], rtol=1e-4)


def test_a_whole_scan_has_one_size_whatever_its_voxels(tmp_path):
    for n in range(8):
        shape, voxel = ((32, 32, 8), (2, 2, 6)) if n % 2 else ((20, 20, 40), (3, 3, 1 + n / 9))
        volume(tmp_path / "data" / "ab"[n // 4] / f"{n}.nii", shape, voxel, bump(1 + n / 1000))
    store = prepared(tmp_path / "data", tmp_path / "store", whole_scans=True, image_size=32)
    recipe, sums = store.recipe, store.split("train", "test").images.sum((1, 2, 3, 4))
    true = np.pi**1.5 * 7**3
    np.testing.assert_allclose(sums * recipe.pixel_mm**2 * recipe.slice_mm, true, rtol=0.04)


def test_shrinking_misses_no_voxel():
    for place in range(4, 12):
        spike = np.zeros((16, 16, 16, 1), np.float32)
        spike[place, place, place] = 64
        grid = grid_over(np.zeros(3), np.full(3, 16), (4, 4, 4))
        assert resampled(spike, grid, (4, 4, 4), 0).sum() == pytest.approx(1, rel=0.2)


def test_real_pet_and_ct_line_up(public_data, tmp_path):
    """With each kind's mask standing in for its scan, the two channels must coincide."""
    with zipfile.ZipFile(public_data / "sarcoma-pet-ct.zip") as archive:
        for name in (name for name in archive.namelist() if name.endswith("_mask.nii.gz")):
            mask = nibabel.load(archive.extract(name, tmp_path / "masks"))
            values = ndimage.gaussian_filter(mask.get_fdata(dtype="f4"), 1)
            (path := tmp_path / "data" / name.replace("_mask", "")).parent.mkdir(0o777, True, True)
            nibabel.save(nibabel.Nifti1Image(values, mask.affine), path)
        archive.extract("labels.csv", tmp_path / "data")
    manifest = imported(tmp_path / "data", kinds="PET,CT")
    store = prepared(tmp_path / "data", tmp_path / "s", manifest, whole_scans=True, image_size=64)
    voxel = np.array([store.recipe.slice_mm, *[store.recipe.pixel_mm] * 2])
    for scan in store.split("train", "test").images:
        pet, ct = (ndimage.center_of_mass(scan[..., kind]) for kind in (0, 1))
        assert np.linalg.norm(np.subtract(pet, ct) * voxel) < 1


def test_the_masks_of_further_kinds_are_listed(public_data):
    manifest = imported(public_data / "sarcoma-pet-ct.zip", kinds="PET,CT")
    assert all(case.mask.endswith("PET_mask.nii.gz") for case in manifest.cases)
    assert len(manifest.problems) == manifest.files["skipped"] == 6
    assert mentions(manifest, "STS_008/CT_mask.nii.gz", "an earlier kind")
