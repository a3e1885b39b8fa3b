"""Layouts modelled on public datasets, with generated pixels. Each is read rightly, or asks."""

import pytest

from nas_engine.core.errors import InputError
from tests.data.layouts import answered, build, facts
from tests.data.samples import imported, mentions

P = range(12)
TWO = ["benign", "malignant"]


def test_breakhis_slides_under_subtypes_and_above_magnifications(tmp_path):
    subtypes = ["adenosis", "ductal_carcinoma", "fibroadenoma", "lobular_carcinoma"]
    names = [
        f"breast/{TWO[p % 2]}/SOB/{subtypes[p % 4]}/SOB_B_14-{22540 + p}AB/{zoom}X/a-{zoom}-1.png"
        for p in P
        for zoom in (40, 100, 400)
    ]
    assert facts(imported(build(tmp_path, names))) == (36, TWO, 12)


def test_kermany_oct_one_patient_in_two_classes(tmp_path):
    names = [f"{c}/{c}-{1016040 + p}-{k}.jpeg" for p in P for c in ("CNV", "DME") for k in (1, 2)]
    assert facts(imported(build(tmp_path, names))) == (48, ["CNV", "DME"], 12)


def test_busi_numbered_masks_of_one_scan(tmp_path):
    stems = [f"{c}/{c} ({p})" for c in TWO for p in P]
    masks = [f"{stem}_mask.png" for stem in stems] + [f"{stems[0]}_mask_1.png"]
    manifest = imported(build(tmp_path, [f"{stem}.png" for stem in stems], masks))
    assert facts(manifest) == (24, TWO, 0) and manifest.files["skipped"] == 0


def test_covid_radiography_a_sheet_of_sources_for_each_class(tmp_path):
    classes = ["COVID", "Normal"]
    sheets = {
        f"{c}.metadata": [
            "FILE NAME,FORMAT,URL",
            *(f"{c}-{p},PNG,https://x.test/{p % 2}" for p in P),
        ]
        for c in classes
    }
    scans, masks = (
        [f"{c}/{d}/{c}-{p}.png" for c in classes for p in P] for d in ("images", "masks")
    )
    manifest = imported(build(tmp_path, scans, masks, **sheets))
    assert facts(manifest) == (24, classes, 0) and all(case.mask for case in manifest.cases)


def test_chestxray14_joined_findings_in_batches(tmp_path):
    findings = ["No Finding", "Effusion|Mass", "Mass"]
    scans = [(p, f"{p:08}_00{k}.png", findings[(p + k) % 3]) for p in P for k in range(3)]
    rows = [f"{name},{finding},{p}" for p, name, finding in scans]
    names = [f"images_00{p % 3}/images/{name}" for p, name, _ in scans]
    build(tmp_path, names, Data_Entry=["Image Index,Finding Labels,Patient ID", *rows])
    manifest = answered(tmp_path, "Finding Labels", "Effusion (12")
    assert facts(manifest) == (36, ["Effusion", "no Effusion"], 12)


def test_eyepacs_two_eyes_and_a_level(tmp_path):
    stems = [f"{10 + p}_{eye}" for p in P for eye in ("left", "right")]
    rows = ["image,level", *(f"{stem},{n % 3}" for n, stem in enumerate(stems))]
    build(tmp_path, [f"train/{stem}.jpeg" for stem in stems], trainLabels=rows)
    assert facts(answered(tmp_path, "level")) == (24, ["0", "1", "2"], 12)


def test_cnmc_folds_above_classes(tmp_path):
    classes = ["all", "hem"]
    names = [
        f"training_data/fold_{p % 3}/{classes[p % 2]}/UID_{'H' * (p % 2)}{p}_{k}_1.bmp"
        for p in P
        for k in range(3)
    ]
    assert facts(imported(build(tmp_path, names))) == (36, classes, 12)


def test_bids_sessions_sequences_and_field_maps(tmp_path):
    kinds = ["anat/{}_T1w", "anat/{}_FLAIR", "fmap/{}_phasediff"]
    names = [
        f"sub-{p:02}/ses-{s}/{kind.format(f'sub-{p:02}_ses-{s}')}.nii.gz"
        for p in range(6)
        for s in (1, 2)
        for kind in kinds
    ]
    rows = ["participant_id,group,sex", *(f"sub-{p:02},{'ab'[p % 2]},F" for p in range(6))]
    build(tmp_path, names, participants=rows)
    assert facts(answered(tmp_path, "group", "T1:")) == (12, ["a", "b"], 6)


def test_adni_subjects_above_protocols_and_dates(tmp_path):
    names = [
        f"{['AD', 'CN'][p % 2]}/002_S_{600 + p:04}/MPRAGE/200{y}-06-01_20_04/I{p}{y}00/a.nii"
        for p in P
        for y in (6, 7)
    ]
    assert facts(imported(build(tmp_path, names))) == (24, ["AD", "CN"], 12)


def test_rsna_pneumonia_boxes_and_a_second_sheet_of_classes(tmp_path):
    ids = [f"{0xABC00000 + p * 4099:x}-14fd-4e49-80ba-63a80b6bddd6" for p in P]
    boxes = [f"{each},{x},{p % 2}" for p, each in enumerate(ids) for x in range(1 + p % 2)]
    classes = [f"{each},{['Normal', 'Opacity'][p % 2]}" for p, each in enumerate(ids)]
    sheets = {"labels": ["patientId,x,Target", *boxes], "detailed": ["patientId,class", *classes]}
    build(tmp_path, [f"{each}.png" for each in ids], **sheets)
    assert facts(answered(tmp_path, "labels.csv")) == (12, ["0", "1"], 12)


def test_rsna_mammography_as_pictures_named_by_patient_and_image(tmp_path):
    scans = [(10000 + p, 462822600 + 7 * p + k * 1000, int(k < p % 2)) for p in P for k in (0, 1)]
    rows = ["patient_id,image_id,cancer", *(",".join(map(str, scan)) for scan in scans)]
    manifest = answered(
        build(tmp_path, [f"{p}_{i}.png" for p, i, _ in scans], train=rows), "cancer"
    )
    assert manifest.summary()["classes"] == {"0": 18, "1": 6} and facts(manifest)[2] == 12


def test_idrid_the_same_names_in_training_and_testing(tmp_path):
    sides = ("a. Training Set", "b. Testing Set")
    sheets = {
        f"{side} Labels": ["Image name,label", *(f"IDRiD_{p:03},{(p + k) % 2}" for p in P)]
        for k, side in enumerate(sides)
    }
    names = [f"Images/{side}/IDRiD_{p:03}.jpg" for side in sides for p in P]
    cases = imported(build(tmp_path, names, **sheets)).cases
    assert [(case.label, case.split == "test") for case in cases[::12]] == [
        ("0", False),
        ("1", True),
    ]


def test_roboflow_a_sheet_of_flags_in_each_splits_folder(tmp_path):
    sides = ("train", "valid", "test")
    rows = ["filename, benign, malignant", *(f"{p}.jpg, {1 - p % 2}, {p % 2}" for p in P)]
    build(tmp_path, [f"{side}/{p}.jpg" for side in sides for p in P])
    manifest = imported(build(tmp_path, [], **{f"{side}/_classes": rows for side in sides}))
    assert facts(manifest) == (36, TWO, 0) and manifest.summary()["splits"]["val"] == 12


def test_odir_a_column_for_each_eye(tmp_path):
    rows = [f"{p},{p}_left.jpg,{p}_right.jpg,{'ND'[p % 2]}" for p in P]
    names = [f"{p}_{eye}.jpg" for p in P for eye in ("left", "right")]
    build(tmp_path, names, data=["ID,Left-Fundus,Right-Fundus,label", *rows])
    assert facts(answered(tmp_path, "Right-Fundus"))[:2] == (12, ["D", "N"])


def test_lgg_folders_that_start_with_the_sheets_patient(tmp_path):
    stems = [
        f"TCGA_CS_{4940 + p}_19960909/TCGA_CS_{4940 + p}_19960909_{k}" for p in P for k in (1, 2)
    ]
    rows = ["Patient,outcome", *(f"TCGA_CS_{4940 + p},{p % 2}" for p in P)]
    build(tmp_path, [f"{s}.tif" for s in stems], [f"{s}_mask.tif" for s in stems], data=rows)
    manifest = imported(tmp_path)
    assert facts(manifest) == (24, ["0", "1"], 12) and all(case.mask for case in manifest.cases)


def test_br35h_a_folder_of_scans_to_predict(tmp_path):
    build(tmp_path, [f"{c}/{c}{p}.jpg" for c in ("yes", "no", "pred") for p in P])
    manifest = answered(tmp_path, "Leave")
    assert manifest.classes == ["no", "yes"] and mentions(manifest, "pred/pred0.jpg", "left out")


def test_shenzhen_labels_in_file_names_alone_are_refused(tmp_path):
    with pytest.raises(InputError, match="it has no labels"):
        imported(build(tmp_path, [f"CXR_png/CHNCXR_{p:04}_{p % 2}.png" for p in P]))


def test_mura_sheets_of_folders_without_a_header_beside_file_lists(tmp_path):
    parts = ["XR_HAND", "XR_FINGER"]
    patients = [f"{'valid' if p > 7 else 'train'}/{parts[p // 2 % 2]}/patient{p:05}" for p in P]
    studies = [(f"{patient}/study{s}/", s) for patient in patients for s in (0, 1)]
    names = [f"{folder}image{k}.png" for folder, _ in studies for k in (1, 2)]
    build(tmp_path, names, studies=[f"MURA/{folder},{s}" for folder, s in studies], paths=names)
    assert facts(imported(tmp_path)) == (48, ["0", "1"], 12)


def test_chexpert_a_column_for_each_finding(tmp_path):
    values = ["1.0,0.0", "0.0,1.0", "-1.0,1.0"]

    def rows(side, patients, studies):
        cells = (f"{side}/patient{p}/study{s}/a.jpg,{values[s]}" for p in patients for s in studies)
        return ["Path,Edema,Effusion", *cells]

    sheets = {"train": rows("train", P[:9], (0, 1, 2)), "valid": rows("valid", P[9:], (0, 1))}
    names = [row.split(",")[0] for sheet in sheets.values() for row in sheet[1:]]
    manifest = answered(build(tmp_path, names, **sheets), "Edema:", "Leave")
    assert facts(manifest) == (24, ["0", "1"], 12)
    assert facts(answered(tmp_path, "findings at once")) == (33, ["Edema", "Effusion"], 12)


@pytest.mark.parametrize(
    "name",
    [
        lambda p, k: f"patient{'_0' * k}{p}_{k}.png",
        lambda p, k: f"{5100 + p}_{('left', 'right')[k]}/1.png",
        lambda p, k: f"2021-03-0{k + 1}_{5100 + p}_1.png",
    ],
    ids=["two spellings", "a folder for each side", "a date first"],
)
def test_a_patients_scans_stay_together_however_they_are_named(tmp_path, name):
    names = [f"{TWO[p % 2]}/{name(p, k)}" for p in P for k in (0, 1)]
    assert facts(imported(build(tmp_path, names))) == (24, TWO, 12)


def test_a_folder_of_figures_is_no_class(tmp_path):
    names = [f"data/{c}/{p}.png" for c in TWO for p in P]
    assert facts(imported(build(tmp_path, [*names, "figures/roc.png"]))) == (24, TWO, 0)


def test_the_word_no_does_not_make_a_folder_a_class(tmp_path):
    tops = ("no_contrast", "with_contrast")
    build(tmp_path, [f"{top}/{c}/{p}.png" for top in tops for c in ("HCC", "ICC") for p in P])
    assert answered(tmp_path, "HCC").classes == ["HCC", "ICC"]


def test_a_few_large_numbered_folders_are_asked_about(tmp_path):
    build(tmp_path, [f"{c}/{zoom}/{p}.png" for c in TWO for zoom in (5, 10, 20, 40) for p in P])
    assert facts(answered(tmp_path, "No, they")) == (96, TWO, 0)
