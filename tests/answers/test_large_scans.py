"""A scan of the wrong kind is refused from its header, and large ones share the memory."""

import gzip
import resource
import subprocess
import sys
import tracemalloc
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from threading import Barrier

import nibabel
import numpy as np
import pytest
from PIL import Image

from nas_engine.core import limits, memory
from nas_engine.core.errors import InputError
from nas_engine.data.readers.reading import open_scan
from tests.data import samples

MB = 2**20
VOLUME = samples.noise(0, (5, 12, 16), 1000, np.int16)


def blank_volume(path, side, slices):
    """A gzip file may have many parts, so one packed slice can stand for them all."""
    header = nibabel.Nifti1Header()
    header.set_data_dtype(np.int16)
    header.set_data_shape((side, side, slices))
    start = gzip.compress(header.binaryblock + bytes(4))
    path.write_bytes(start + gzip.compress(bytes(2 * side * side)) * slices)
    return path


def test_a_huge_volume_is_refused_by_a_picture_model_in_little_memory(picture_model, tmp_path):
    scan = blank_volume(tmp_path / "huge.nii.gz", 1000, 599)
    done = subprocess.run(
        [sys.executable, "-m", "webapp.cli", "predict", picture_model.folder, scan],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1000 * MB, 1000 * MB)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "it is a volume, but the model takes a 2D picture" in done.stderr


def tiff_stack(path, volume):
    first, *others = (Image.fromarray(plane.astype(np.uint8)) for plane in volume)
    first.save(path, save_all=True, append_images=others)
    return path


WRITERS = {
    "scan.nii.gz": (samples.nifti, True),
    "scan.nrrd": (samples.nrrd_file, True),
    "scan.mha": (samples.metaimage, True),
    "scan.tif": (tiff_stack, True),
    "series": (samples.series, True),
    "scan.dcm": (lambda path, volume: samples.dicom(path, volume[0]), False),
    "scan.png": (lambda path, volume: samples.picture(path, volume[0].astype(np.uint8)), False),
    "slice.nrrd": (lambda path, volume: samples.nrrd_file(path, volume[:1]), False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_reader_tells_the_kind_and_then_reserves_its_memory(name, tmp_path, monkeypatch):
    write, is_volume = WRITERS[name]
    write(tmp_path / name, VOLUME)
    events = []
    with open_scan(tmp_path / name) as files:
        monkeypatch.setattr(memory, "reserve", events.append)
        scan = files.read(check_kind=events.append)
    assert {each for each in events if isinstance(each, bool)} == {is_volume} == {scan.is_volume}
    assert events[-2] is is_volume and events[-1] > scan.pixels.nbytes


def test_a_large_plain_nifti_is_refused_before_it_is_read(tmp_path):
    with samples.nifti(tmp_path / "scan.nii", VOLUME).open("ab") as file:
        file.truncate(limits.FILE_BYTES.value + 1)

    def refuse(is_volume):
        raise InputError(f"is_volume is {is_volume}")

    with open_scan(tmp_path / "scan.nii") as files, pytest.raises(InputError, match="is True"):
        files.read(check_kind=refuse)


def test_volumes_that_are_read_at_once_stay_within_the_budget(tmp_path, monkeypatch):
    scan = blank_volume(tmp_path / "scan.nii.gz", 400, 80)
    monkeypatch.setenv(limits.DECODING_BYTES.variable, str(budget := 150 * MB))
    together = Barrier(6)

    @memory.one_scan()
    def read(_):
        together.wait(30)
        with open_scan(scan) as files:
            return files.read().is_blank

    tracemalloc.start()
    try:
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(read, range(6), timeout=60))
        assert budget / 3 < tracemalloc.get_traced_memory()[1] < budget
    finally:
        tracemalloc.stop()


def test_scans_that_each_hold_a_part_of_the_budget_all_finish(monkeypatch):
    monkeypatch.setenv(limits.DECODING_BYTES.variable, str(300 * MB))
    together = Barrier(3)

    @memory.one_scan()
    def mask_and_then_scan(number):
        memory.reserve(100 * MB)
        together.wait(30)
        memory.reserve(1000 * MB)
        return number

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(mask_and_then_scan, range(3), timeout=30)) == [0, 1, 2]


def test_a_scan_that_finds_the_queue_for_memory_full_is_turned_away(monkeypatch):
    monkeypatch.setattr(memory, "most_waiting", 1)
    decode = memory.one_scan()(lambda: memory.reserve(100 * MB))
    with ThreadPoolExecutor() as pool:
        with memory.one_scan():
            memory.reserve(limits.DECODING_BYTES.value)
            [turned_away], [waiting] = wait(
                [pool.submit(decode) for _ in range(2)], 30, FIRST_COMPLETED
            )
        assert isinstance(turned_away.exception(), MemoryError) and not waiting.exception(30)


def test_a_small_scan_does_not_wait_for_large_ones(picture):
    with open_scan(picture) as files, ThreadPoolExecutor() as pool, memory.one_scan():
        memory.reserve(2 * limits.DECODING_BYTES.value)
        assert not pool.submit(files.read).result(30).is_volume
