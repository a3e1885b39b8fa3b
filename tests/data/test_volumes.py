import io

import nibabel
import numpy as np
import pytest
from PIL import Image

from nas_engine.core.errors import InputError
from nas_engine.data.options import Preprocessing
from nas_engine.data.viewing.layers import read_stack
from nas_engine.data.viewing.planes import Planes
from nas_engine.serving.pictures import displayable
from tests.data import samples
from tests.data.samples import (
    block,
    imported,
    mentions,
    nifti,
    noise,
    pet_tags,
    prepared,
    series,
    sheet,
    stored_for,
    zipped,
)
from webapp.datasets.previews import preview, slice_count, slice_picture

SHAPE = (8, 10, 12)
MASK = block(SHAPE, np.s_[2:5], np.s_[3:7], np.s_[4:10], value=2)


def activity(number):
    return noise(number, SHAPE, 8000, np.uint16)


@pytest.fixture
def cohort(tmp_path):
    root = tmp_path / "data"
    for number in range(8):
        nifti(root / f"p{number}/pet.nii.gz", activity(number) / 2000)
        nifti(root / f"p{number}/pet_mask.nii.gz", MASK)
    sheet(root / "labels.csv", "patient,label", *(f"p{n},{'ab'[n % 2]}" for n in range(8)))
    return root


@pytest.mark.parametrize("axis", ["axial", "coronal", "sagittal"])
@pytest.mark.parametrize("crop", ["none", "mask", "centre"])
def test_nifti_and_zipped_dicom_give_the_stored_pixels(cohort, tmp_path, axis, crop):
    manifest = imported(cohort, units="SUV")
    store = prepared(cohort, tmp_path / "store", manifest, slice_axis=axis, crop=crop)
    upload = zipped(series(tmp_path / "series", activity(0), **pet_tags()), tmp_path / "upload")
    numbers = {"axial": [3, 4, 5], "coronal": [4, 5, 6, 7], "sagittal": [5, 6, 7, 8, 9, 10]}
    for scan in (cohort / "p0/pet.nii.gz", upload):
        loaded = store.recipe.load(scan, cohort / "p0/pet_mask.nii.gz")
        assert (loaded.slice_numbers, loaded.notes) == (numbers[axis], ())
        np.testing.assert_allclose(
            loaded.images, stored_for(store, manifest, "p0/pet.nii.gz"), rtol=1e-5
        )


def test_a_centre_crop_keeps_the_values_and_side_views_have_the_head_on_top(cohort, tmp_path):
    scan = cohort / "p0/pet.nii.gz"
    recipe = prepared(cohort, tmp_path / "a", crop="centre", first_slice=2, last_slice=3).recipe
    assert recipe.needs == ""
    np.testing.assert_allclose(recipe.load(scan).images[..., 0], activity(0)[1:3, 1:9, 2:10] / 2000)
    whole = {"crop": "box", "crop_box": "0,0,12,8", "image_size": (8, 12), "slice_choice": "all"}
    recipe = prepared(cohort, tmp_path / "b", slice_axis="coronal", **whole).recipe
    np.testing.assert_allclose(recipe.load(scan).images[0, ..., 0], activity(0)[::-1, 0] / 2000)


def test_one_object_has_one_size_whatever_the_voxels(cohort, tmp_path):
    recipe = prepared(cohort, tmp_path / "store", image_size=24, slice_choice="all").recipe
    coarse = nifti(tmp_path / "a.nii", np.pad(np.ones((2, 4, 4), "f4"), [(0,), (1,), (1,)]))
    fine = np.pad(np.ones((2, 8, 16), "f4"), [(0,), (12,), (6,)])
    first, second = recipe.load(coarse), recipe.load(nifti(tmp_path / "b.nii", fine, (3, 1, 0.5)))
    assert recipe.pixel_mm == 1
    assert first.images[0].sum() == pytest.approx(64) == second.images[0].sum()
    assert "only the middle 24×24 mm" in second.notes[0]


def test_a_mask_is_placed_by_its_position(cohort, tmp_path):
    recipe, scan = (
        prepared(cohort, tmp_path / "store", crop="mask").recipe,
        cohort / "p0/pet.nii.gz",
    )
    expected = recipe.load(scan, cohort / "p0/pet_mask.nii.gz").images
    finer = nifti(tmp_path / "fine.nii", MASK.repeat(3, axis=0), (1, 2, 2), origin=(0, 0, -1))
    flipped = nibabel.as_closest_canonical(nibabel.load(cohort / "p0/pet_mask.nii.gz"))
    nibabel.save(flipped, tmp_path / "flipped.nii")
    for mask in (finer, tmp_path / "flipped.nii"):
        np.testing.assert_array_equal(recipe.load(scan, mask).images, expected)
    for misplaced, cause in ((MASK, "lies elsewhere"), (MASK[1:], "outside its scan")):
        with pytest.raises(InputError, match=cause):
            recipe.load(scan, nifti(tmp_path / "other.nii", misplaced, origin=(0, 0, 100)))


def test_a_model_of_chosen_slices_never_runs_on_something_else(cohort, tmp_path):
    recipe = prepared(cohort, tmp_path / "store", imported(cohort, units="SUV")).recipe
    scan = cohort / "p0/pet.nii.gz"
    assert recipe.load(scan, slices=(2, 3)).slice_numbers == [2, 3]
    ct = series(tmp_path / "ct", activity(0), Modality="CT", RescaleIntercept=-1024)
    photo = samples.picture(tmp_path / "a.png", noise(0))
    for path, given, cause in [
        (scan, {}, "needs its mask or a range of slices"),
        (scan, {"slices": (5, 9)}, "within its 8 axial slices"),
        (scan, {"slices": (1, 2), "box": (0, 0, 4, 4)}, "not trained on boxes"),
        (ct, {"slices": (1, 2)}, "in HU, but the model was trained on SUV"),
        (photo, {"slices": (1, 1)}, "2D picture, but the model takes a volume"),
    ]:
        with pytest.raises(InputError, match=cause):
            recipe.load(path, **given)


def test_each_patients_slices_can_come_from_the_sheet(cohort, tmp_path):
    rows = (f"p{n},{'ab'[n % 2]},{n + 1},8" for n in range(8))
    sheet(cohort / "labels.csv", "patient,label,First slice,Last slice", *rows)
    store = prepared(cohort, tmp_path / "store")
    train = store.split("train")
    for case in set(train.cases):
        assert train.slice_numbers[train.cases == case].tolist() == list(range(case + 1, 9))
    with pytest.raises(InputError, match="needs a range of slices"):
        store.recipe.load(cohort / "p0/pet.nii.gz", cohort / "p0/pet_mask.nii.gz")


def test_previews_and_the_slice_viewer(cohort):
    manifest = imported(cohort)
    shown = preview(cohort, manifest, Preprocessing(), count=2)
    assert [caption[0] for caption, _ in shown] == ["a", "b"]
    assert shown[0][0].endswith("slice 4 (of 3 to 5)")
    assert slice_count(manifest.cases[0], "sagittal") == 12
    planes = Planes.of(read_stack(cohort, manifest, manifest.cases[0]))
    assert Image.open(io.BytesIO(slice_picture(planes, "sagittal", 12))).size == (320, 384)
    with pytest.raises(InputError, match="8 axial slices"):
        slice_picture(planes, "axial", 9)


@pytest.fixture
def hospital(tmp_path):
    """Each patient has a PET series, a CT series and a set of contours."""
    root = tmp_path / "export"
    for number in range(6):
        folder, who = root / f"p{number}", {"PatientID": f"{samples.PATIENT_ID}{number}"}
        series(folder / "PET", activity(number)[:3], **pet_tags(**who))
        series(folder / "CT", activity(number + 9)[:3], Modality="CT", RescaleIntercept=0, **who)
        samples.dicom(folder / "RS.dcm", activity(0)[0], Modality="RTSTRUCT")
    sheet(root / "labels.csv", "id,label", *(f"p{n},{'ab'[n % 2]}" for n in range(6)))
    return root


def test_units_are_never_mixed(hospital):
    with pytest.raises(InputError, match=r"2 kinds of scan \(CT, PET\)"):
        imported(hospital)
    with pytest.raises(InputError, match="mixes units: HU in p0/CT, SUV in p0/PET"):
        imported(hospital, kinds="none")
    manifest = imported(hospital, units="SUV")
    assert [case.file for case in manifest.cases] == [f"p{number}/PET" for number in range(6)]
    assert mentions(manifest, "p0/CT", "CT, not PET") and mentions(manifest, "RS.dcm", "RTSTRUCT")
    assert imported(hospital, path_contains="ct").units == "HU"


def test_headers_group_patients_but_no_identity_is_kept(tmp_path, caplog, recwarn):
    caplog.set_level("DEBUG")
    root = tmp_path / "data"
    for number in range(12):
        folder, patient = root / "ab"[number % 2], f"{samples.PATIENT_ID}{number % 6}"
        samples.dicom(folder / f"{number}.dcm", activity(number)[0], PatientID=patient)
    manifest = imported(root)
    store = prepared(root, tmp_path / "store", manifest)
    assert manifest.summary()["groups"] == 6
    written = [file.read_bytes() for file in store.path.iterdir()]
    written += [png for _, png in preview(root, manifest, Preprocessing())]
    written += [(manifest.model_dump_json() + caplog.text + str(recwarn.list)).encode()]
    for secret in (samples.PATIENT_NAME, samples.PATIENT_ID, samples.BIRTH_DATE):
        assert not any(secret.encode() in content for content in written)


def test_slices_stay_pictures_where_the_sheet_labels_each(tmp_path):
    rows = []
    for number in range(6):
        series(tmp_path / f"p{number}", activity(number)[:2])
        rows += [f"p{number}/IM001,a,p{number}", f"p{number}/IM002,b,p{number}"]
    sheet(tmp_path / "labels.csv", "file,label,patient", *rows)
    manifest = imported(tmp_path)
    assert (len(manifest.cases), manifest.has_volumes) == (12, False)


def test_a_header_that_contradicts_the_sheets_patients_is_reported(tmp_path):
    rows = []
    for number, split in enumerate(["train"] * 4 + ["val"] * 2):
        samples.dicom(tmp_path / f"s{number}.dcm", activity(number)[0], PatientID=str(number % 5))
        rows.append(f"s{number},{'ab'[number % 2]},{number},{split}")
    sheet(tmp_path / "labels.csv", "file,label,study id,split", *rows)
    assert mentions(imported(tmp_path), "same DICOM patient id", "s0.dcm with s5.dcm")


def test_slice_ranges_for_a_few_do_not_leave_out_the_rest_by_default(cohort, tmp_path):
    rows = (f"p{n},{'ab'[n % 2]},{'1,2' if n < 6 else ','}" for n in range(8))
    sheet(cohort / "labels.csv", "patient,label,first_slice,last_slice", *rows)
    store = prepared(cohort, tmp_path / "store")
    assert (store.recipe.slice_choice, store.notes) == ("mask", [])


def test_voxels_too_small_to_measure_are_refused(cohort, tmp_path):
    store = prepared(cohort, tmp_path / "store", slice_choice="all")
    with pytest.raises(InputError, match="no voxel size"):
        store.recipe.load(nifti(tmp_path / "a.nii", activity(0), (1e-6, 1e-6, 1e-6)))


@pytest.mark.filterwarnings("error")
def test_a_slice_of_one_large_value_is_shown_black():
    assert not displayable(np.full((4, 4, 1), 1e30, np.float32)).any()
