"""Matching what a sheet calls a scan to the file that it means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from nas_engine.data.discovery import Item, shared_depth, without_extension
from nas_engine.data.labels.tables import tidy
from nas_engine.data.manifest import SplitName
from nas_engine.data.messages import some
from nas_engine.errors import InputError

_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")
_PADDING = re.compile(r"(?<![^/])0+(?=\d+(?:/|$))")
_SPLIT_WORDS: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
_FILLER_WORDS = {"set", "data", "images", "split", "input"}


def plain_number(text: str) -> str:
    """Undo what spreadsheets do to whole numbers: 007, 7 and 7.0 are all 7."""
    match = _WHOLE_NUMBER.fullmatch(text)
    return (match[1].lstrip("0") or "0") if match else text


@lru_cache(maxsize=1024)
def split_named(text: str) -> SplitName | None:
    """The split that a cell or folder such as `Validation` or `train_set` stands for."""
    words = re.split(r"[\s_.-]+", unicodedata.normalize("NFKC", text).lower())
    return _SPLIT_WORDS.get("".join(word for word in words if word not in _FILLER_WORDS))


def split_mentioned(name: str) -> SplitName | None:
    """The one split that a longer name, such as `Study_Training_Labels.csv`, speaks of."""
    found = {_SPLIT_WORDS.get(word) for word in re.split(r"[^a-z]+", name.lower())} - {None}
    return found.pop() if len(found) == 1 else None


def _key(name: str) -> str:
    name = tidy(name).casefold().replace("\\", "/")
    return name.removeprefix("./").strip("/")


def _endings(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.partition("/")[2]


def _unpadded(key: str) -> str:
    return _PADDING.sub("", plain_number(key))


class NameIndex:
    """Finds items by path, by the end of it, without an extension, or by a folder above them."""

    def __init__(self, items: list[Item]) -> None:
        self._items = items
        self._exact = {item.name: item for item in items}
        self._depth = shared_depth(list(self._exact))
        self._files: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            for ending in _endings(without_extension(_key(item.name))):
                self._files[ending].append(item)

    def find(self, text: str) -> list[Item]:
        """One scan, or all of a folder's. Raises InputError where the name fits several."""
        if text in self._exact:
            return [self._exact[text]]
        key = _key(text)
        stem = without_extension(key)
        if found := self._files.get(stem):
            return self._only(found, key)
        if stem == key and key in self._folders:
            return self._folders[key]
        # A path from the user's own computer may start above the uploaded folder.
        for ending in _endings(stem):
            if found := [
                item for item in self._files.get(ending, ()) if self._is_all(ending, item)
            ]:
                return self._only(found, key)
        if _THOUSANDS.fullmatch(stem) and (large := re.sub("[.,]", "", stem)) in self._numbered:
            raise InputError(f"it could mean {plain_number(stem)} or {large}")
        if found := self._numbered.get(_unpadded(stem)):
            return self._only(found, key)
        return self._numbered_folder(key) if stem == key else []

    def is_folder(self, text: str, item: Item) -> bool:
        """Whether `text`, which found `item`, did so by naming a folder above it."""
        last, own = (without_extension(_key(name)).rpartition("/")[2] for name in (text, item.name))
        return last != own and _unpadded(last) != _unpadded(own)

    def _is_all(self, ending: str, item: Item) -> bool:
        return ending.count("/") >= item.name.count("/") - self._depth

    @staticmethod
    def _only(found: list[Item], key: str) -> list[Item]:
        if len(found) > 1:
            found = [item for item in found if f"/{_key(item.name)}".endswith(f"/{key}")] or found
        if len(found) > 1:
            raise InputError(f"it could mean any of {some(item.name for item in found[:6])}")
        return found

    @cached_property
    def _folders(self) -> dict[str, list[Item]]:
        folders = defaultdict(list)
        for item in self._items:
            parts = _key(item.name).split("/")
            above = ("/".join(parts[:stop]) for stop in range(self._depth + 1, len(parts)))
            for ending in {ending for folder in above for ending in _endings(folder)}:
                folders[ending].append(item)
        return folders

    @cached_property
    def _numbered(self) -> dict[str, list[Item]]:
        numbered: dict[str, list[Item]] = defaultdict(list)
        for key, items in self._files.items():
            if key[-1].isdigit():
                numbered[_unpadded(key)] += items
        return numbered

    @cached_property
    def _folder_spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for key in self._folders:
            spellings[_unpadded(key)].append(key)
        return spellings

    def _numbered_folder(self, key: str) -> list[Item]:
        folders = self._folder_spellings.get(_unpadded(key), [])
        if len(folders) > 1:
            raise InputError(f"it could mean any of the folders {some(sorted(folders))}")
        return self._folders[folders[0]] if folders else []
