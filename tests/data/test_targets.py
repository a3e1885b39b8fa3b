"""Importing findings, grades and numbers, as people write them."""

import numpy as np
import pytest

from nas_engine import InputError, Question
from tests.data.samples import imported, mentions, noise, picture, sheet

COUNT = 24


@pytest.fixture
def labelled(tmp_path):
    """Gives a dataset whose rows repeat these cells."""
    for number in range(COUNT):
        picture(tmp_path / f"{number}.png", noise(number))

    def write(header, *cells):
        rows = (f"{number}.png,{cells[number % len(cells)]}" for number in range(COUNT))
        sheet(tmp_path / "labels.csv", f"file,{header}", *rows)
        return tmp_path

    return write


def first_labels(manifest, count):
    labels = {case.file: case.label for case in manifest.cases}
    return [labels.get(f"{number}.png") for number in range(count)]


def first_choice(source, **options):
    with pytest.raises(Question) as asked:
        imported(source, **options)
    return imported(source, **options | asked.value.choices[0].options)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("label", ["Mass|Oedema", "Mass", "No Finding", "Oedema"]),
        ("label", ["Oedema; mass", "Mass", "normal", "Oedema"]),
        ("Mass,Oedema", ["1,1", "1,0", "0,0", "0,1"]),
        ("Mass,Oedema", ["1.0,Yes", "TRUE,no", "0.0,No", "false,yes"]),
    ],
)
def test_several_findings_are_proposed_and_read_alike(labelled, header, cells):
    manifest = first_choice(labelled(header, *cells))
    assert manifest.target.task == "multi-label"
    assert [name.title() for name in manifest.classes] == ["Mass", "Oedema"]
    states = manifest.task.encoded(first_labels(manifest, 4))
    assert sorted(states.T.tolist()) == [[1, 0, 0, 1], [1, 1, 0, 0]]
    assert list(manifest.summary()["classes"].values()) == [12, 12]


def test_an_empty_or_uncertain_finding_is_not_known(labelled):
    source = labelled("a,b", "1,", "-1,1", "0,0", ",", "1,1", "0,0")
    manifest = imported(source, task="multi-label", label_column="a,b")
    assert first_labels(manifest, 4) == ["a|b?", "a?|b", "none of these", None]
    np.testing.assert_array_equal(manifest.task.encode("a|b?"), [1, np.nan])


def test_ticks_with_empty_cells_are_asked_about(labelled):
    manifest = first_choice(labelled("a,b", "x,", ",x", "x,x", ","), task="multi-label")
    assert first_labels(manifest, 4) == ["a", "b", "a|b", "none of these"]


def test_a_finding_with_an_odd_cell_is_refused_by_name(labelled):
    with pytest.raises(InputError, match="the column b holds 'left'"):
        imported(labelled("a,b", "1,0", "0,left"), task="multi-label", label_column="a,b")


def test_medmnist_with_several_labels_needs_no_option(tmp_path):
    arrays = {}
    for seed, split in enumerate(("train", "val", "test")):
        arrays[f"{split}_images"] = noise(seed, (12, 8, 8))
        arrays[f"{split}_labels"] = (np.arange(12)[:, None] % [2, 3, 4] == 0).astype(np.uint8)
    np.savez(tmp_path / "chest.npz", **arrays)
    manifest = imported(tmp_path / "chest.npz")
    assert (manifest.target.task, manifest.classes) == ("multi-label", ["0", "1", "2"])
    labels = manifest.task.encoded([case.label for case in manifest.cases[:12]])
    np.testing.assert_array_equal(labels, arrays["train_labels"])


@pytest.mark.parametrize(
    "grades",
    [
        ["2", "9", "10"],
        ["grade 1", "Grade 2", "grade 10"],
        ["IV", "V", "IX"],
        ["No DR", "very mild", "Mild"],
        ["moderate", "severe", "proliferative"],
    ],
)
def test_grades_are_put_in_order(labelled, grades):
    assert imported(labelled("label", *grades[::-1]), task="ordinal").classes == grades


def test_grades_in_no_clear_order_need_a_list(labelled):
    source = labelled("label", "oak", "elm", "ash")
    with pytest.raises(InputError, match=r"order of the grades .* is not clear"):
        imported(source, task="ordinal")
    assert imported(source, task="ordinal", grades="Elm, oak, ash").classes == ["elm", "oak", "ash"]


def test_numbered_classes_stay_classes(labelled):
    manifest = imported(labelled("grade", 0, 1, 2), label_column="grade")
    assert manifest.target.task == "classes" and mentions(manifest, "task ordinal")


@pytest.mark.parametrize("written", ["{:.2f}", '"{:.2f}"'])
def test_measured_numbers_are_proposed_for_regression(labelled, written):
    numbers = np.arange(COUNT) * 1.25 - 4
    cells = [written.format(n).replace(".", "," if '"' in written else ".") for n in numbers]
    manifest = first_choice(labelled("label", *cells[:-1], "unknown"))
    assert (manifest.target.task, manifest.classes) == ("regression", ["label"])
    assert list(map(float, first_labels(manifest, COUNT - 1))) == list(numbers[:-1])
    assert mentions(manifest, "23.png", "not a number")
    trained = [float(case.label) for case in manifest.cases if case.split == "train"]
    assert manifest.target.centre == pytest.approx(np.mean(trained))


def test_a_comma_that_may_mark_thousands_is_refused(labelled):
    with pytest.raises(InputError, match="thousands or decimals"):
        imported(labelled("label", '"1,250"', 980, '"2,400"'), task="regression")
