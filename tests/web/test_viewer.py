"""The viewer's slices are true, and cost little however large the volume."""

import time
import tracemalloc
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from django.db import connection

from nas_engine.data.readers.scan import Scan, view
from nas_engine.data.viewing.layers import Layer, Stack, read_stack
from nas_engine.data.viewing.planes import Planes
from tests.answers.cohorts import VOLUME
from tests.data import samples
from tests.web.cohorts import MASK, as_zip, known_values, known_volumes
from tests.web.support import upload
from webapp.datasets import decoded, previews, viewer, views_viewer
from webapp.datasets.models import Dataset, DatasetVersion

AXES = ("axial", "coronal", "sagittal")


@pytest.fixture
def ask(api, pages, tmp_path):
    address = f"/datasets/{upload(api, as_zip(known_volumes(tmp_path)))['id']}/viewer/"

    def ask(what="slice", **query):
        return pages.get(f"{address}{what}/", {"version": 1, "scan": 0, "axis": "axial"} | query)

    return ask


def unpacked(text, dtype, shape):
    return np.frombuffer(b64decode(text), dtype).reshape(shape)


def kept():
    return sorted(path.name[-1] for path in Dataset.objects.get().folder.glob("viewed/*"))


@pytest.mark.parametrize("whole", [True, False])
def test_saved_planes_equal_the_volume_in_every_direction(tmp_path, whole):
    values = samples.noise(0, (19, 33, 16, 1), 3000, np.int16) / np.float32(1 if whole else 7) - 50
    stack = Stack(Scan.volume(values), [Layer("CT", "HU", values)], values[..., 0] > 100)
    Planes.of(stack).save(tmp_path / "kept")
    planes = Planes.load(tmp_path / "kept")
    assert planes.facts.layers[0].dtype == ("int16" if whole else "float32")
    for axis in AXES:
        cuts = [planes.cut(axis, number + 1) for number in range(planes.count(axis))]
        assert np.array_equal([layer for [layer], _ in cuts], view(values, axis))
        assert np.array_equal([mask for _, mask in cuts], view(stack.mask, axis))


def test_a_slice_has_true_values_its_mask_and_the_patients_sides(ask):
    inside = samples.block(VOLUME, *MASK) > 0
    expected = {
        "axial": (6, "APRL", [4, 3, 10, 7]),
        "coronal": (4, "SIRL", [4, 1, 10, 3]),
        "sagittal": (5, "SIAP", [3, 1, 7, 3]),
    }
    for axis, (number, sides, box) in expected.items():
        found = ask(scan=3, axis=axis).json()
        assert (found["slice"], "".join(found["sides"].values())) == (number, sides)
        [layer], shape = found["layers"], found["shape"]
        values = unpacked(layer["values"], layer["dtype"], shape)
        assert np.array_equal(values, view(known_values(3), axis)[number - 1])
        assert np.array_equal(unpacked(found["mask"], bool, shape), view(inside, axis)[number - 1])
        assert found["mask_box"] == box
    assert "8 axial slices, not 9" in ask(slice=9).json()["detail"]
    assert [ask(scan=8).status_code, ask(scan="x").status_code] == [400, 400]
    assert ask(version=2).status_code == 404


def test_every_scan_can_be_found(ask, api, monkeypatch):
    monkeypatch.setattr(views_viewer, "LISTED", 3)
    pages = [ask("scans", page=page).json()["scans"] for page in (1, 2, 3)]
    assert [scan["number"] for page in pages for scan in page] == list(range(8))
    assert [scan["file"] for scan in ask("scans", search="P7 pet").json()["scans"]] == [
        "b/p7/pet.nii"
    ]
    dataset = Dataset.objects.get()
    count = dataset.usable.summary["class_splits"]["b"]["train"]
    assert ask("scans", label="b", split="train").json()["count"] == count
    listed = api.get(f"/api/v1/datasets/{dataset.pk}/scans/?label=b&split=train")
    assert listed.json()["count"] == count


def test_requests_at_once_decode_a_volume_once_and_one_at_a_time(ask, monkeypatch):
    events = []

    def read_slowly(*arguments):
        events.append("begin")
        time.sleep(0.05)
        events.append("end")
        return read_stack(*arguments)

    def look(scan):
        found = viewer.slice_values(DatasetVersion.objects.get(), scan, None, "axial")
        connection.close()
        return found["scan"]["number"]

    monkeypatch.setattr(decoded, "read_stack", read_slowly)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(look, [0, 1, 0, 1])) == [0, 1, 0, 1]
    assert events == ["begin", "end"] * 2


def test_only_the_volumes_seen_last_are_kept(ask, monkeypatch):
    ask()
    one = sum(file.stat().st_size for file in Dataset.objects.get().folder.glob("viewed/*/*"))
    monkeypatch.setenv("MEDNAS_VIEWER_BYTES", str(int(1.5 * one)))
    for scan in (1, 0, 2):
        time.sleep(0.02)  # for the clock of the folders' times
        ask(scan=scan)
    assert kept() == ["0", "2"]
    monkeypatch.setenv("MEDNAS_VIEWER_BYTES", "0")
    assert ask(scan=5).json()["scan"]["number"] == 5 and kept() == []


def test_a_slice_of_a_whole_body_ct_is_quick_and_small(ask, api, monkeypatch):
    plane = samples.noise(0, (512, 512, 1), 2000, np.int16).astype(np.float32)
    values = np.broadcast_to(plane, (600, 512, 512, 1))
    stack = Stack(Scan(values, (512, 512), "measured", True), [Layer("CT", "HU", values)], None)
    monkeypatch.setattr(decoded, "read_stack", lambda *_, once=[stack]: once.pop())
    assert ask().json()["slices"] == 600
    for axis in AXES:
        tracemalloc.start()
        began = time.thread_time()
        assert ask(axis=axis, slice=200).status_code == 200
        seconds, peak = time.thread_time() - began, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert seconds < 0.1 and peak < 10e6, axis
    dataset = Dataset.objects.get()
    api.delete(f"/api/v1/datasets/{dataset.pk}/")
    assert not dataset.folder.exists()


def test_the_preview_decodes_again_only_for_other_images(ask, pages, monkeypatch):
    drawn = []
    monkeypatch.setattr(previews, "preview", lambda *given: drawn.append(given[2].crop) or [])
    form = {"dataset": Dataset.objects.get().pk, "preset": "auto", "image_size": 16}
    for change in ({"crop": "none"}, {"crop": "none", "minutes": 3}, {"crop": "mask"}):
        pages.get("/runs/new/preview/", form | change)
    assert drawn == ["none", "mask"]
