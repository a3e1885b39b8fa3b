import errno
import os
import threading

import numpy as np
import pytest

from nas_engine.core.errors import InputError
from nas_engine.data.readers import medmnist
from nas_engine.data.readers.reading import open_source
from tests.data.samples import class_folders, imported, noise, zipped


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_that_do_not_state_their_encoding(tmp_path, encoding):
    written = "bénin".encode(encoding)
    stand_in = "q" * len(written)
    path = zipped(class_folders(tmp_path / "data", classes=[stand_in, "z"]), tmp_path / "a.zip")
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), written))
    assert imported(path).classes == ["bénin", "z"]


def test_a_thread_keeps_its_place_in_a_zip_while_another_reads(tmp_path):
    with open_source(zipped(class_folders(tmp_path / "data"), tmp_path / "a.zip")) as source:
        file = source._archive.fp
        file.seek(0)
        file.read(30)
        other = threading.Thread(target=source.read, args=["malignant/malignant5.png"])
        other.start()
        other.join()
        assert file.seek(9, os.SEEK_CUR) == 39


def test_a_full_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def full(*files):
        raise OSError(errno.ENOSPC, "No space left", "/secret/path")

    np.savez(tmp_path / "a.npz", train_images=noise(0), train_labels=noise(0, 12))
    monkeypatch.setattr(medmnist.tempfile, "TemporaryFile", full)
    with pytest.raises(InputError, match=r"could not be read \(No space left on device\)$"):
        imported(tmp_path / "a.npz")
