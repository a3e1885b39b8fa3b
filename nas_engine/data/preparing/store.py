"""A dataset decoded once for one recipe, as arrays that training maps straight from disk."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from nas_engine.core.disk import check_room
from nas_engine.core.errors import InputError
from nas_engine.core.files import staged
from nas_engine.core.parallel import in_parallel
from nas_engine.core.progress import Progress, no_progress
from nas_engine.core.wording import some
from nas_engine.data.manifest import SPLITS, Case, Manifest, SplitName
from nas_engine.data.messages import naming
from nas_engine.data.options import Preprocessing
from nas_engine.data.preparing.fitting import fit_framing, framing_notes, lacks, request_for
from nas_engine.data.preparing.framing import Framing, Loaded
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.readers.reading import open_source
from nas_engine.data.upgrades import join_store_format_1, store_from_format_2
from nas_engine.tasks.registry import task_for
from nas_engine.tasks.target import Target

FORMAT_VERSION = 3
_INDEX, _IMAGES, _ROWS = "store.json", "images", "rows.npy"
_NOTES_KEPT = 50
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Split:
    images: np.ndarray  # N × the recipe's sides × C, memory-mapped, not normalised
    labels: np.ndarray  # as the store's task encodes them
    groups: np.ndarray  # patient number, comparable across splits
    cases: np.ndarray  # index into the manifest's cases; a volume may give a row for each slice
    slice_numbers: np.ndarray  # counted from 1; 0 for a picture or a whole scan

    def __len__(self) -> int:
        return len(self.labels)

    def rows_of(self, cases: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.cases, cases))


class Store:
    """One array of images: the training split's, then validation's, then the test split's."""

    def __init__(self, path: Path) -> None:
        if (index := json.loads((path / _INDEX).read_bytes()))["format_version"] == 1:
            join_store_format_1(path / _INDEX)
            index = json.loads((path / _INDEX).read_bytes())
        if index["format_version"] == 2:
            index = store_from_format_2(index)
        if index["format_version"] != FORMAT_VERSION:
            raise InputError("This data was prepared by another version. Prepare it again.")
        self.path = path
        self.recipe = Recipe.model_validate(index["recipe"])
        self.classes: list[str] = index["classes"]
        self.task = task_for(self.classes, Target(**index["target"]))
        self._labels = self.task.encoded(index["labels"])  # each different one, once
        self.fingerprint: str = index["fingerprint"]
        self.notes: list[str] = index["notes"]  # scans that were left out or did not fit
        self.counts: list[int] = index["counts"]  # of each split's images
        self._recipes: dict[bytes, Recipe] = {}

    def split(self, name: SplitName, through: SplitName | None = None) -> Split:
        """One split, or all from that one `through` another."""
        start = sum(self.counts[: SPLITS.index(name)])
        stop = sum(self.counts[: SPLITS.index(through or name) + 1])
        images = _mapped(self.path, self.recipe, stop)[start:]
        labels, *columns = np.load(self.path / _ROWS)[:, start:stop]
        return Split(images, self._labels[labels], *columns)

    def recipe_of(self, rows: np.ndarray) -> Recipe:
        """With the mean and standard deviation of other rows than the training split's."""
        if (key := rows.tobytes()) not in self._recipes:
            mean, std = _statistics(_mapped(self.path, self.recipe, rows.max() + 1), rows)
            self._recipes[key] = self.recipe.model_copy(update={"mean": mean, "std": std})
        return self._recipes[key]


def prepare(
    source: Path,
    manifest: Manifest,
    preprocessing: Preprocessing,
    out: Path,
    progress: Progress = no_progress,
) -> None:
    """Decode every case of `manifest` into a store at `out`, whole or not at all."""
    framing = fit_framing(manifest, preprocessing)
    members, notes = _members(manifest, framing)
    notes += framing_notes(manifest, framing)
    everyone = [index for split in SPLITS for index in members[split]]
    labels = sorted({case.label for case in manifest.cases})
    with staged(out) as folder:
        folder.mkdir()
        pixels = prod(framing.sides) * framing.channels
        _check_space(folder, len(everyone) * pixels * _dtype(framing).itemsize)
        with closing(_render(source, manifest, framing, everyone, progress)) as rendered:
            cases, misfits = _write(folder, manifest, labels, everyone, rendered)
        notes += misfits
        counts = [int(np.isin(cases, members[split]).sum()) for split in SPLITS]
        mean, std = _statistics(_mapped(folder, framing, counts[0]), np.arange(counts[0]))
        index = {
            "format_version": FORMAT_VERSION,
            "recipe": Recipe(**framing.model_dump(), mean=mean, std=std).model_dump(),
            "classes": manifest.classes,
            "target": manifest.target.model_dump(),
            "labels": labels,
            "fingerprint": manifest.fingerprint,
            "counts": counts,
            "notes": notes[:_NOTES_KEPT],
        }
        (folder / _INDEX).write_text(json.dumps(index), encoding="utf-8")


def _members(manifest: Manifest, framing: Framing) -> tuple[dict[str, list[int]], list[str]]:
    """The cases of each split that have what the framing needs, and a note on the others."""
    members: dict[str, list[int]] = {split: [] for split in SPLITS}
    left_out: dict[str, list[str]] = {}
    for index, case in enumerate(manifest.cases):
        if missing := lacks(case, framing):
            left_out.setdefault(missing, []).append(case.file)
        else:
            members[case.split].append(index)
    notes = [f"Left out for lack of a {what}: {some(files)}." for what, files in left_out.items()]
    labels, task = {manifest.cases[index].label for index in members["train"]}, manifest.task
    trained = {name for label in labels for name in task.names_in(label)}
    if len(trained) < len(manifest.classes) or not members["val"]:
        raise InputError(
            "This crop and choice of slices leave no validation scan, or a class with nothing "
            f"to train on. {' '.join(notes)}"
        )
    return members, notes


def _check_space(folder: Path, size: int) -> None:
    with naming("The data at this image size"):
        check_room(folder, size)


def _render(
    source: Path, manifest: Manifest, framing: Framing, indices: list[int], progress: Progress
) -> Generator[Loaded, None, None]:
    with naming("The dataset"), open_source(source) as files:

        def render(case: Case) -> Loaded:
            return framing.render(request_for(files, case, framing))

        cases = [manifest.cases[index] for index in indices]
        with closing(in_parallel(render, cases, framing.volumes, can_travel=True)) as results:
            for done, loaded in enumerate(results, 1):
                progress(done, len(indices))
                yield loaded


def _write(
    folder: Path,
    manifest: Manifest,
    labels: list[str],
    indices: list[int],
    rendered: Iterator[Loaded],
) -> tuple[np.ndarray, list[str]]:
    """Gives each image's case, and the notes on them."""
    groups, places = manifest.group_numbers(), {label: at for at, label in enumerate(labels)}
    rows, notes = [], []
    # Appended rather than mapped, so that written pages never count as this process's memory.
    with (folder / _IMAGES).open("wb") as file:
        for index, loaded in zip(indices, rendered, strict=False):
            case = manifest.cases[index]
            if loaded.slice_numbers:  # the check before decoding counted each volume as one slice
                _check_space(folder, loaded.images.nbytes)
            file.write(loaded.images.tobytes())
            numbers = loaded.slice_numbers or [0]
            rows += [(places[case.label], groups[index], index, number) for number in numbers]
            notes += [f"{case.file}: {note}" for note in loaded.notes]
    np.save(folder / _ROWS, table := np.array(rows, np.int64).T.copy())
    return table[2], notes


def _dtype(framing: Framing) -> np.dtype:
    return np.dtype(np.uint8 if framing.depth == "8-bit" else np.float32)


def _mapped(folder: Path, framing: Framing, count: int) -> np.ndarray:
    # Read-only: a copy-on-write map counts as memory, and is refused once it is larger than that.
    shape = (count, *framing.sides, framing.channels)
    return np.memmap(folder / _IMAGES, _dtype(framing), "r", shape=shape)


def _statistics(
    images: np.ndarray, rows: np.ndarray
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation over those rows of a map from the file's start.

    They are read a block at a time, so that they never count as this process's memory.
    """
    assert isinstance(images, np.memmap) and images.filename
    channels, line, each = images.shape[-1], prod(images.shape[-2:]), images[0].size
    sums, is_wanted = np.zeros((2, line)), np.isin(np.arange(len(images)), rows)
    with Path(images.filename).open("rb") as file:
        for start in range(0, len(images), most := max(_VALUES_AT_ONCE // each, 1)):
            wanted = is_wanted[start : start + most]
            block = np.fromfile(file, images.dtype, len(wanted) * each).reshape(-1, each)
            values = block[wanted].reshape(-1, line).astype(np.float64)
            sums += values.sum(axis=0), np.einsum("ij,ij->j", values, values)
    mean, square = sums.reshape(2, -1, channels).sum(axis=1) / (len(rows) * each // channels)
    std = np.sqrt(np.maximum(square - mean**2, 0))
    return tuple(mean.tolist()), tuple(np.where(std > 1e-6 * np.abs(mean), std, 1.0).tolist())
