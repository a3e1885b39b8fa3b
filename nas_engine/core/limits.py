"""Caps on what is read, checked against headers before any memory is allocated."""

import os
from dataclasses import dataclass

from nas_engine.core.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    variable: str
    default: int

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, str(self.default))
        if not text.isdecimal():
            raise InputError(f"{self.variable} must be a whole number, not '{text}'")
        return int(text)

    @property
    def excess(self) -> str:
        return (
            f"it has more than {self.value:,} {self.what}, which is the limit "
            f"(an administrator can raise {self.variable})"
        )

    def check(self, amount: int) -> None:
        if amount > self.value:
            raise InputError(self.excess)


UPLOAD_BYTES = Limit("bytes", "MEDNAS_MAX_UPLOAD_BYTES", 100 * 10**9)
FILES = Limit("files", "MEDNAS_MAX_FILES", 1_000_000)
UNPACKED_BYTES = Limit("bytes when unpacked", "MEDNAS_MAX_UNPACKED_BYTES", 500 * 10**9)
FILE_BYTES = Limit("bytes in one file", "MEDNAS_MAX_FILE_BYTES", 2 * 10**9)
SHEET_BYTES = Limit("bytes in one sheet", "MEDNAS_MAX_SHEET_BYTES", 200 * 10**6)
PIXELS = Limit("pixels", "MEDNAS_MAX_PIXELS", 150 * 10**6)
VOXELS = Limit("voxels", "MEDNAS_MAX_VOXELS", 600 * 10**6)
CLASSES = Limit("classes", "MEDNAS_MAX_CLASSES", 200)
DECODING_BYTES = Limit("bytes of memory", "MEDNAS_MAX_DECODING_BYTES", 4 * 10**9)

# These cannot be raised: with the home folder before it, a path has to fit the system's 4 KB.
PATH_FOLDERS, PATH_BYTES = 50, 1024


def path_problem(path: str) -> str | None:
    """Why a path inside a dataset is refused, if it is."""
    if path.count("/") > PATH_FOLDERS:
        return f"it lies more than {PATH_FOLDERS} folders deep, which is the limit"
    if len(path.encode(errors="replace")) > PATH_BYTES:
        return f"its path is longer than {PATH_BYTES:,} bytes, which is the limit"
    return None


def check_path(path: str) -> None:
    if problem := path_problem(path):
        raise InputError(f"{path[:60]}…: {problem}")
