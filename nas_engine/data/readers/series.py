"""Joining DICOM files into series, and masks to the series that they were drawn on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nas_engine.data.readers.items import Item

if TYPE_CHECKING:
    from nas_engine.data.readers.dicom_identity import Identity
    from nas_engine.data.readers.structures import References

_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")


@dataclass(frozen=True)
class Unreadable:
    """A file that could be a damaged slice."""

    name: str
    is_dicom: bool  # by its first bytes or its extension


def dicom_items(
    files: dict[str, "Identity"], unreadable: list[Unreadable], stack: bool
) -> tuple[list[Item], list[Item]]:
    """The scans, and the RTSTRUCT and SEG files."""
    scans, masks = [], []
    folders: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, identity in files.items():
        if identity.references:
            masks.append((_item(name, identity), identity.references))
        elif stack and identity.is_slice:
            folders[posixpath.dirname(name)][identity.series_id].append(name)
        else:
            scans.append(_item(name, identity))
    suspects = defaultdict(list)
    for file in unreadable:
        suspects[posixpath.dirname(file.name)].append(file)
    for folder, series in folders.items():
        stacks = list(series.values())
        for names, damaged in zip(stacks, _damaged_slices(stacks, suspects[folder]), strict=True):
            item = _item(names[0], files[names[0]])
            if names[1:]:
                # A series is known by its folder, or by its first file where it shares the folder.
                name = folder if folder and len(stacks) == 1 else item.name
                item = replace(item, name=name, parts=(*names, *damaged), is_heavy=True)
            scans.append(item)
    owners = _Owners(scans if masks else [], files)
    return scans, [replace(mask, of_scan=owners.of(mask, refers)) for mask, refers in masks]


def _item(name: str, identity: "Identity") -> Item:
    return Item(
        name,
        is_heavy=identity.frames > 1,
        patient=identity.patient,
        modality=identity.modality,
        description=identity.description,
        scanner=identity.scanner.strip()[:80] or None,
        structures=identity.offer,
    )


def _damaged_slices(stacks: list[list[str]], suspects: list[Unreadable]) -> list[list[str]]:
    """For each series of a folder, the unreadable files that may be slices of it.

    They stay among its files, so that reading it fails: a lost end slice leaves no gap to notice.
    """
    damaged: list[list[str]] = [[] for _ in stacks]
    patterns = [{_pattern(name) for name in names} for names in stacks] if suspects else []
    for file in suspects:
        owners = [at for at, known in enumerate(patterns) if _pattern(file.name) in known]
        for at in owners or range(len(stacks) if file.is_dicom else 0):
            damaged[at].append(file.name)
    return damaged


def _pattern(name: str) -> str:
    """What the names of one series' slices have in common."""
    return _LAST_NUMBER.sub("#", posixpath.basename(name))


class _Owners:
    """The scans, by each id that a mask's header can refer to."""

    def __init__(self, scans: Iterable[Item], files: dict[str, "Identity"]) -> None:
        self._by_id: dict[str, set[str]] = defaultdict(set)
        for scan in scans:
            for identity in filter(None, map(files.get, scan.files)):
                for key in (identity.image_id, identity.series_id, identity.space_id):
                    self._by_id[key].add(scan.name)

    def of(self, mask: Item, references: "References") -> str | None:
        for ids in (references.images, references.series, references.spaces):
            if names := {name for key in ids for name in self._by_id.get(key, ())}:
                # Copies share their ids, and a PET shares its space with a CT.
                shared = {name: _shared_folders(name, mask.name) for name in names}
                most = max(shared.values())
                nearest = [name for name in names if shared[name] == most]
                return None if nearest[1:] else nearest[0]
        return None


def _shared_folders(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/"), second.split("/")]))
