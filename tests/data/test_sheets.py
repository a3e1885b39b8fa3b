import tracemalloc

import openpyxl
import pytest

from nas_engine.core.errors import InputError
from tests.data.samples import (
    class_folders,
    imported,
    mentions,
    noise,
    numbered_pictures,
    picture,
    sheet,
)

SPLITS = ["train"] * 8 + ["val"] * 2 + ["test"] * 2
HEADER = ["image_id", "label", "patient_id", "split", "age"]
ROWS = [
    [f"{n + 1:03}", ["bénin", "None"][n % 2], f"{n // 2 + 1:02}", SPLITS[n], str(40 + n)]
    for n in range(12)
]


def text(header=HEADER, rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in [header, *rows])


def changed(column, change):
    return text(rows=[[*row[:column], change(row[column]), *row[column + 1 :]] for row in ROWS])


@pytest.fixture
def root(tmp_path):
    return numbered_pictures(tmp_path)


def with_sheet(root, content, **options):
    (root / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return imported(root, **options)


def test_a_clean_sheet(root):
    manifest = with_sheet(root, text())
    case = manifest.cases[8]
    assert (case.file, case.label, case.group, case.split) == (
        "images/009.png",
        "bénin",
        "5",
        "val",
    )
    assert case.extra == {"age": "48"}
    assert (manifest.classes, manifest.columns, manifest.problems) == (
        ["None", "bénin"],
        HEADER,
        [],
    )
    assert manifest.mapping["group_column"] == "patient_id"


VARIANTS = {
    "semicolons": text(separator=";"),
    "tabs in UTF-16": text(separator="\t").encode("utf-16"),
    "BOM": text().encode("utf-8-sig"),
    "Windows": text(end="\r\n").encode("cp1252"),
    "old Mac": text(end="\r"),
    "title rows": "Study, spring\nLabel;\n\n" + text(),
    "separator hint": "sep=;\n" + text(separator=";"),
    "empty rows": text(end="\n,,,,\n\n"),
    "empty columns": text(end=",,\n"),
    "repeated header": text(rows=[*ROWS[:5], HEADER, *ROWS[5:]]),
    "stray spaces": text(separator=" ,\u00a0"),
    "header case": text(["Image ID", "LABEL", "Patient-Id", "Split", "Age"]),
    "row order": text(rows=ROWS[::-1]),
    "lost zeros": changed(0, lambda name: str(int(name))),
    "floats": changed(0, lambda name: f"{int(name)}.0"),
    "extension": changed(0, lambda name: f"{name}.PNG"),
    "own computer": changed(0, lambda name: f"C:\\Users\\me\\images\\{name}.png"),
    "split words": changed(3, {"train": "Training", "val": "VALID", "test": "test set"}.get),
    "one odd spelling": text().replace("003,bénin,02", "003,Bénin,2"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_sheet_as_people_save_it_imports_like_the_clean_one(root, content):
    assert with_sheet(root, content).fingerprint == with_sheet(root, text()).fingerprint


def test_excel_with_numbers_a_title_merged_ids_and_a_tab_of_notes(root):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "exported in spring"])
    tab = book.create_sheet("cases")
    for row in [["Our study"], [], HEADER, *ROWS]:
        tab.append([int(cell) if cell.isdigit() else cell for cell in row])
    tab.merge_cells("A1:E1")
    tab.merge_cells("C4:C5")
    book.save(root / "labels.xlsx")
    from_excel = imported(root)
    assert from_excel.cases == with_sheet(root, text(), sheet="labels.csv").cases


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text(["image_id", "label", "class", "split", "age"]), "label, class could each be"),
        (text(["image_id", "grade", "patient_id", "split", "age"]), "Choose the label column"),
        (text(ROWS[0], ROWS[1:]), "label_column=column 2"),
        (changed(3, lambda split: split[0].upper()), "should say train, val or test"),
        (text().replace("005,", '005,"'), "quotation mark in row 6"),
        (changed(1, lambda label: f"mild, {label}"), "row 2 has more cells"),
        (text().replace("05,val", "04,val", 1), r"two sides: 4 \(train and val\)"),
        (changed(0, lambda name: f"x{name}"), "none of its columns"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_the_cause(root, content, cause):
    with pytest.raises(InputError, match=cause):
        with_sheet(root, content)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("005,", "005,mild, ", "more cells"), ("train,44", "exclude,44", "split 'exclude'")],
)
def test_one_bad_row_is_skipped_and_listed(root, old, new, cause):
    manifest = with_sheet(root, text().replace(old, new))
    assert len(manifest.cases) == 11 and "images/005.png" not in [c.file for c in manifest.cases]
    assert "row 6" in manifest.problems[0] and cause in manifest.problems[0]


def test_a_sheet_without_a_header_gives_the_same_dataset(root):
    columns = {"label_column": "column 2", "group_column": "column 3"}
    headless = with_sheet(root, "Our study\n" + text(ROWS[0], ROWS[1:]), **columns)
    assert headless.fingerprint == with_sheet(root, text()).fingerprint
    with pytest.raises(InputError, match="group_column=column 3"):
        with_sheet(root, text(ROWS[0], ROWS[1:]), label_column="column 2")


def test_thousands_of_empty_columns_cost_no_memory(root):
    rows = [f"{number:03},{number % 2}" for number in range(1, 5001)]
    tracemalloc.start()
    manifest = with_sheet(root, "\n".join(["file,label" + "," * 16_000, *rows]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(manifest.cases) == 12 and peak < 50e6  # a full grid takes 640 MB


def test_every_row_and_file_is_accounted_for(root):
    rows = [*ROWS[1:], ROWS[1], ["099", *ROWS[0][1:]], ["003", "None", *ROWS[2][2:]]]
    manifest = with_sheet(root, text(rows=rows).replace("005,bénin", "005,"))
    assert mentions(manifest, "001.png", "no row")
    assert mentions(manifest, "row 13", "repeats row 2")
    assert mentions(manifest, "row 14", "no scan called '099'")
    assert mentions(manifest, "003.png", "rows 3 and 15", "label")
    assert mentions(manifest, "005.png", "no label")
    assert manifest.files == {"total": 13, "used": 10, "skipped": 3}


def test_a_name_that_fits_two_files_is_not_guessed(root):
    picture(root / "rescans" / "001.png", noise(99))
    assert mentions(with_sheet(root, text()), "row 2", "ambiguous")


def test_the_user_can_correct_the_mapping_and_merge_classes(root):
    renames = {str(age): "young" if age % 2 else "old" for age in range(40, 52)} | {"40": ""}
    manifest = with_sheet(
        root, text(), label_column="AGE", group_column="none", class_renames=renames
    )
    assert manifest.summary()["classes"] == {"old": 5, "young": 6}
    assert len(manifest.original_classes) == 12
    assert mentions(manifest, "no patient ids")
    with pytest.raises(InputError, match=r"no column called 'grade'.*image_id, label"):
        imported(root, label_column="grade")
    with pytest.raises(InputError, match="no class 'mel' to rename"):
        imported(root, class_renames={"mel": "x"})


def test_one_hot_columns_joined_with_a_sheet_of_lesion_ids(root):
    flags = [f"{n:03},{n % 2}.0,{1 - n % 2}.0,0.0,1.0" for n in range(1, 13)]
    sheet(root / "truth.csv", "image,MEL,NV,UNK,score_weight", *flags)
    rows = [f"{n:03},{'p' if n < 3 else ''},L{n % 6},Jane" for n in range(1, 13)]
    sheet(root / "meta.csv", "image,patient_id,lesion_id,patient name", *rows)
    manifest = imported(root)
    assert manifest.summary()["classes"] == {"MEL": 6, "NV": 6}
    assert [case.group for case in manifest.cases[:3]] == ["p", "p", "lesion_id L3"]
    assert "Jane" not in manifest.model_dump_json()


def test_two_flags_where_neither_means_nevus(root):
    flags = [f"{n:03},{int(n % 3 == 0)},{int(n % 3 == 1)}" for n in range(1, 13)]
    sheet(root / "truth.csv", "image_id,melanoma,seborrheic_keratosis", *flags)
    assert imported(root).classes == ["melanoma", "nevus", "seborrheic_keratosis"]
    sheet(root / "truth.csv", "image_id,melanoma,seborrheic_keratosis", "001,1,1", *flags[1:])
    with pytest.raises(InputError, match="task=multi-label"):
        imported(root)


def test_one_sheet_for_each_split_but_never_two_labels(root):
    rows = [",".join(row[:2]) for row in ROWS]
    sheet(root / "train.csv", "file,class", *rows[:8])
    sheet(root / "test.csv", "file,class", *rows[8:])
    assert imported(root).summary()["splits"] == {"train": 6, "val": 2, "test": 4}
    sheet(root / "update.csv", "file,class", "001,None")
    with pytest.raises(InputError, match="Choose one label sheet"):
        imported(root)


def test_a_row_can_label_a_patients_folder(tmp_path):
    for number in range(12):
        picture(tmp_path / f"{number // 2:03}" / f"view{number % 2}.png", noise(number))
    sheet(tmp_path / "labels.csv", "id,diagnosis", *(f"{n},{'ab'[n % 2]}" for n in range(6)))
    summary = imported(tmp_path).summary()
    assert (summary["images"], summary["groups"]) == (12, 6)
    sheet(tmp_path / "visits.csv", "id,patient", *(f"{n},p{n % 4}" for n in range(6)))
    assert imported(tmp_path).summary()["groups"] == 4


def test_a_sheet_can_add_patients_to_class_folders(tmp_path):
    names = [file.name for file in class_folders(tmp_path).rglob("*.png")]
    sheet(tmp_path / "ids.csv", "filename,patient", *(f"{name},p{name[-5]}" for name in names))
    summary = imported(tmp_path).summary()
    assert (summary["classes"], summary["groups"]) == ({"benign": 6, "malignant": 6}, 6)
