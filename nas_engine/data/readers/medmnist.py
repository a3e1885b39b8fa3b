"""MedMNIST's .npz files, whose images are named like files: train_images/17."""

import math
import tempfile
import threading
import zipfile
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from nas_engine.core import disk, limits
from nas_engine.core.errors import InputError
from nas_engine.data.manifest import SPLITS, SplitName
from nas_engine.data.messages import decoding, naming
from nas_engine.data.readers.announcing import KindCheck, any_kind, reserve_for
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.sources import Zip
from nas_engine.tasks.findings import label_of

_BLOCK_BYTES = 2**20
_SMALL_ARRAY_BYTES = 256 * 2**20


def holds_arrays(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    return bool(names) and all(name.endswith(".npy") for name in names)


class Arrays(Zip):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        super().__init__(archive)
        self._mapped: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def labelled(self) -> list[tuple[str, str, SplitName]]:
        """Every image's name, label and split."""
        names = self.listing().names
        if "train_images.npy" not in names:
            raise InputError("it is not laid out like MedMNIST: it has no train_images")
        found: list[tuple[str, str, SplitName]] = []
        for split in SPLITS:
            if f"{split}_images.npy" not in names:
                continue
            if f"{split}_labels.npy" not in names:
                raise InputError(f"it has {split}_images but no {split}_labels")
            found += [
                (f"{split}_images/{index}", label, split)
                for index, label in enumerate(self._labels(split))
            ]
        return found

    @cached_property
    def findings(self) -> list[str]:
        """Their numbers, where each image has several labels."""
        count = math.prod(self._array("train_labels").shape[1:])
        return [f"{number:0{len(str(count - 1))}}" for number in range(count)] if count > 1 else []

    def scan(self, name: str, check_kind: KindCheck = any_kind) -> Scan:
        array, index = name.split("/")
        mapped = self._array(array)[int(index)]
        is_volume = mapped.ndim == 3 and mapped.shape[-1] not in (1, 3)
        check_kind(is_volume)
        reserve_for(mapped.size, mapped.itemsize)
        pixels = np.array(mapped)
        return Scan.volume(pixels[..., None]) if is_volume else Scan.picture(np.atleast_3d(pixels))

    def _labels(self, split: str) -> list[str]:
        images, labels = self._array(f"{split}_images"), self._array(f"{split}_labels")
        if images.ndim not in (3, 4) or images.dtype.kind not in "uif":
            raise InputError(f"{split}_images is not a stack of pictures or of grey volumes")
        limits.FILES.check(len(images))
        limits.VOXELS.check(math.prod(images.shape[1:]))
        if labels.shape[:1] != images.shape[:1]:
            raise InputError(f"{split}_images and {split}_labels differ in length")
        if labels.size != len(images):
            if labels.ndim != 2 or not np.isin(labels, (0, 1)).all():
                raise InputError(f"{split}_labels has several labels an image, and not all 0 or 1")
            return [
                label_of(dict(zip(self.findings, map(bool, row), strict=False)))
                for row in labels.tolist()
            ]
        return [str(label) for label in labels.ravel().tolist()]

    def _array(self, name: str) -> np.ndarray:
        with self._lock:
            if name not in self._mapped:
                with decoding(f"array {name}"), self.open(f"{name}.npy") as file:
                    self._mapped[name] = _map(file, name)
            return self._mapped[name]


def _map(file: IO[bytes], name: str) -> np.ndarray:
    """Map through a nameless temporary file: the largest sets do not fit in memory."""
    npy = np.lib.format
    is_first = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(f"{name} holds Python objects, which are not safe to load")
    if 0 in shape:
        return np.empty(shape, dtype)
    size = math.prod(shape) * dtype.itemsize
    # A small file can unpack to more than the disk holds.
    if size > _SMALL_ARRAY_BYTES:
        with naming(f"unpacking {name} into the temporary folder"):
            disk.check_room(Path(tempfile.gettempdir()), size)
    with tempfile.TemporaryFile() as copy:
        # No more than its header announces, however much follows.
        for start in range(0, size, _BLOCK_BYTES):
            copy.write(file.read(min(_BLOCK_BYTES, size - start)))
        file.read(1)  # reaching the end makes zipfile verify its checksum
        copy.flush()
        return np.asarray(np.memmap(copy, dtype, "r", 0, shape, "F" if is_fortran else "C"))
