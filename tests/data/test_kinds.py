"""Kinds of scan are never pooled, and each finds its masks."""

import numpy as np
import pytest

from nas_engine.core.errors import InputError
from tests.data.layouts import SHAPE, answered, asked, build, facts
from tests.data.samples import imported, mentions, nifti, noise, series

CASES = [f"liver_{number:03}" for number in range(8)]
LABELS = ["case_id,label", *(f"{case},{'ab'[n % 2]}" for n, case in enumerate(CASES))]


def each(pattern, kinds=("",)):
    return [pattern.format(case=case, kind=kind) for case in CASES for kind in kinds]


@pytest.mark.parametrize(
    ("scan", "mask", "spelt", "kinds"),
    [
        ("{case}/{case}_{kind}", "{case}/{case}_seg", "t1 t1ce t2 flair", "FLAIR T1 T1ce T2"),
        ("{case}-{kind}", "{case}-seg", "t1n t1c t2w t2f", "FLAIR T1 T1ce T2"),
        ("imagesTr/{case}__{kind}", "labelsTr/{case}", "PT CT", "CT PET"),
        ("{kind}/{case}", "masks/{case}", "PET CT", "CT PET"),
        ("{case}/{kind}", "{case}/mask", "arterial venous", "arterial venous"),
        ("{case}_{kind}", "{case}_mask", "arterial venous", "arterial venous"),
        ("{case}/{kind}", "{case}/mask", "pet anatomy", "PET other"),
        ("imagesTr/{case}_{kind}", "labelsTr/{case}", "0000 0001", "channel_0 channel_1"),
    ],
)
def test_each_kind_is_listed_and_can_be_chosen_with_its_masks(tmp_path, scan, mask, spelt, kinds):
    build(tmp_path, each(f"{scan}.nii", spelt.split()), each(f"{mask}.nii"), labels=LABELS)
    kinds = [kind.replace("_", " ") for kind in kinds.split()]
    assert asked(tmp_path).facts["kinds"] == dict.fromkeys(kinds, 8)
    for kind in kinds:
        manifest = imported(tmp_path, kinds=kind.lower())
        assert facts(manifest) == (8, ["a", "b"], 8) and manifest.kind == kind
        assert all(case.group in case.mask for case in manifest.cases)


def test_a_kind_that_is_absent_is_refused(tmp_path):
    build(tmp_path, each("{case}/{kind}.nii", ["pet", "ct"]), labels=LABELS)
    with pytest.raises(InputError, match=r"no scans of the kind 'T2'. It has CT, PET"):
        imported(tmp_path, kinds="T2")
    assert len(imported(tmp_path, kinds="PET,CT").cases) == 8
    assert len(imported(tmp_path, kinds="none").cases) == 16


def test_field_maps_and_label_maps_are_left_out_without_a_question(tmp_path):
    kinds = ["anat/x_T1w", "anat/x_dseg", "fmap/x_phasediff", "fmap/x_magnitude1", "fmap/x_epi"]
    manifest = imported(build(tmp_path, each("{case}/{kind}.nii", kinds), labels=LABELS))
    assert (len(manifest.cases), manifest.kind) == (8, "T1")
    assert mentions(manifest, "phasediff", "field map")


@pytest.mark.parametrize(
    "names",
    [["left", "right"], ["scan1", "scan2"], ["baseline", "followup"], ["nodule_1", "nodule_2"]],
)
def test_sides_visits_and_lesions_are_one_kind(tmp_path, names):
    build(tmp_path, each("{case}/{kind}.nii", names), labels=LABELS)
    assert facts(imported(tmp_path)) == (16, ["a", "b"], 8)


@pytest.mark.parametrize(
    ("descriptions", "kinds"),
    [(["Ax T1 SE", "t2_tse_tra"], ["T1", "T2"]), (["heart cine", "heart lge"], ["cine", "lge"])],
)
def test_mri_series_are_told_apart_by_their_descriptions(tmp_path, descriptions, kinds):
    for n, case in enumerate(CASES):
        for k, description in enumerate(descriptions):
            volume = noise([n, k], SHAPE, 999, np.uint16)[:2]
            series(tmp_path / case / f"{k}", volume, SeriesDescription=description)
    assert list(asked(build(tmp_path, [], labels=LABELS)).facts["kinds"]) == kinds


def test_ct_is_told_from_pet_by_its_air_where_no_name_says(tmp_path):
    for n, case in enumerate(CASES * 2):
        nifti(tmp_path / case / f"{n // 8}.nii", noise(n, SHAPE, 2000, np.int16) - 1000 * (n // 8))
    cases = answered(build(tmp_path, [], labels=LABELS), "not CT").cases
    assert [case.file for case in cases] == each("{case}/0.nii")


@pytest.mark.parametrize("suffix", ["", "_0000.nii.gz"])
def test_a_channel_suffix_hides_neither_label_nor_mask(tmp_path, suffix):
    rows = [LABELS[0], *(row.replace(",", f"{suffix},") for row in LABELS[1:])]
    build(tmp_path, each("imagesTr/{case}_0000.nii.gz"), each("labelsTr/{case}.nii.gz"), cases=rows)
    assert [case.mask for case in imported(tmp_path).cases] == each("labelsTr/{case}.nii.gz")


def test_a_row_for_each_lesion_joins_their_masks(tmp_path):
    masks = each("{case}_{kind}/1.png", "12")
    rows = [f"{mask[:9]}/1.png,{'ab'[n // 2 % 2]},{mask}" for n, mask in enumerate(masks)]
    header = "image file path,pathology,ROI mask file path"
    manifest = imported(build(tmp_path, each("{case}/1.png"), masks, labels=[header, *rows]))
    assert manifest.files == {"total": 25, "used": 25, "skipped": 0}
    assert len(manifest.cases) == 8 and manifest.has_masks


def test_masks_of_different_organs_are_not_joined(tmp_path):
    masks = each("{case}/{kind}_mask.nii", ["organ", "tumour"])
    manifest = imported(build(tmp_path, each("{case}/image.nii"), masks, labels=LABELS))
    assert not manifest.has_masks and mentions(manifest, "several masks")
