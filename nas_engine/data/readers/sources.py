"""Folders and zips behind one read-only face. Nothing is unpacked, so nothing can escape."""

import io
import os
import stat
import threading
import unicodedata
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

from nas_engine.core import limits, memory
from nas_engine.core.errors import InputError
from nas_engine.core.text import encoding_of
from nas_engine.data.messages import decoding

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
_NAME_IS_UTF8 = 0x800
_OUTSIDE = "it leads outside the dataset's folder"


@dataclass
class Listing:
    names: list[str] = field(default_factory=list)
    refused: list[tuple[str, str]] = field(default_factory=list)  # name, cause
    clutter: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def total(self) -> int:
        return len(self.names) + len(self.refused) + len(self.clutter)


class Source(ABC):
    """Files by their names inside a dataset, with forward slashes. Safe to share in threads."""

    @abstractmethod
    def _entries(self) -> Iterator[tuple[str, int, str | None]]:
        """Each file's name and size, and the cause if it must not be read."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def size(self, name: str) -> int: ...

    def read(self, name: str) -> bytes:
        with decoding("file"), self.open(name) as file:
            limits.FILE_BYTES.check(size := self.size(name))
            memory.reserve(size)
            return file.read()

    def listing(self) -> Listing:
        found = Listing()
        for name, size, cause in self._entries():
            if cause:
                found.refused.append((name, cause))
            else:
                (found.clutter if _is_clutter(name) else found.names).append(name)
            found.size += size
            limits.FILES.check(found.total)
        limits.UNPACKED_BYTES.check(found.size)
        return Listing(sorted(found.names), sorted(found.refused), sorted(found.clutter))


class Folder(Source):
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def _entries(self) -> Iterator[tuple[str, int, str | None]]:
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            try:
                entries = list(os.scandir(self._root / prefix))
            except OSError:
                yield prefix or ".", 0, "the folder may not be read"
                continue
            for entry in entries:
                name = prefix + entry.name
                printable = name.encode(errors="replace").decode()
                if problem := limits.path_problem(name):
                    yield printable, 0, problem
                elif entry.is_dir(follow_symlinks=False):
                    waiting.append(name + "/")
                elif printable != name:
                    yield printable, 0, "its name is not valid Unicode; rename it"
                elif entry.is_symlink() and not self._holds(name):
                    yield name, 0, _OUTSIDE
                elif os.path.isfile(entry):  # noqa: PTH113 (a loop of links must not raise)
                    yield name, entry.stat().st_size, None
                else:
                    yield name, 0, "it is not a plain file"

    def _holds(self, name: str) -> bool:
        real = os.path.realpath(f"{self._root}/{name}")
        return real.startswith(os.path.join(self._root, ""))  # noqa: PTH118 (adds one separator)

    def open(self, name: str) -> IO[bytes]:
        # Checked again here, because a server folder can change after its import.
        if not self._holds(name):
            raise InputError(_OUTSIDE)
        return _open(self._root / name)

    def size(self, name: str) -> int:
        return os.path.getsize(f"{self._root}/{name}")  # noqa: PTH202 (a Path is twice as slow)


class Zip(Source):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        members = archive.infolist()
        self._names = _names(members)
        self._members = dict(zip(self._names, members, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (type(self), self._archive.filename)

    def _entries(self) -> Iterator[tuple[str, int, str | None]]:
        members = list(zip(self._names, self._archive.infolist(), strict=True))
        repeated = {name for name, member in members if self._members[name].CRC != member.CRC}
        for name, member in members:
            if name.endswith("/") or not name:
                continue
            if member.flag_bits & 1:
                raise InputError("the zip needs a password. Zip the files again without one.")
            limits.check_path(name)
            cause = _refusal(name, member)
            if name in repeated or self._members[name] is not member:
                cause = "the zip holds this name more than once"
            # zipfile stops at the declared size, so the sum bounds what can ever be read.
            yield name, member.file_size, cause

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._members[name])

    def size(self, name: str) -> int:
        return self._members[name].file_size


@cache
def _reopened(kind: type[Zip], path: str) -> Zip:
    """In a process that helps to decode it, and ends with that work."""
    return kind(zipfile.ZipFile(path))


class _ThreadedFile(io.BufferedReader):
    """Seeks from where this thread was. Python 3.12's zipfile would seek from where any was."""

    def __init__(self, raw: io.RawIOBase) -> None:
        super().__init__(raw)
        self._own = threading.local()

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._own.position = self.tell()
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_CUR:
            offset, whence = self._own.position + offset, os.SEEK_SET
        self._own.position = super().seek(offset, whence)
        return self._own.position


def _names(members: list[zipfile.ZipInfo]) -> list[str]:
    """macOS writes UTF-8 names without saying so, and zipfile takes those for cp437."""
    unmarked = {
        member: member.orig_filename.encode("cp437")
        for member in members
        if not (member.flag_bits & _NAME_IS_UTF8 or member.orig_filename.isascii())
    }
    if not unmarked or encoding_of(b"/".join(unmarked.values()), "cp437") != "utf-8":
        unmarked = {}
    return [
        _clean(unmarked[member].decode() if member in unmarked else member.filename)
        for member in members
    ]


def _refusal(name: str, member: zipfile.ZipInfo) -> str | None:
    if name.startswith("/") or ".." in name.split("/"):
        return _OUTSIDE
    if stat.S_ISLNK(member.external_attr >> 16):
        return "it is a link, not a file"
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python cannot bound what one read of the other methods unpacks.
        return "it is packed in an unusual way; zip it again with ordinary (deflate) compression"
    return None


def _clean(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _is_clutter(name: str) -> bool:
    return any(part.startswith((".", "~$")) or part in _CLUTTER for part in name.lower().split("/"))


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError("there is no such file or folder") from None
    except OSError:
        raise InputError("the file may not be read") from None


def is_zip(path: Path) -> bool:
    with _open(path) as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    with _ThreadedFile(_open(path).detach()) as file:
        with decoding("zip"):
            archive = zipfile.ZipFile(file)
        yield archive
