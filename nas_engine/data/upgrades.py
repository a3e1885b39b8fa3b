"""From each earlier format of a manifest or a prepared store to the next."""

import json
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from nas_engine.core.files import staged, write_text
from nas_engine.core.versions import Stored


def manifest_from_format_1(stored: Stored) -> Stored:
    """It was read by the first readers, and may hold a Mac's zipped names as cp437."""
    for case in stored["cases"]:
        case |= {key: _as_utf8(case[key]) for key in case.keys() & {"file", "mask"}}
        case |= {k: list(map(_as_utf8, case[k])) for k in case.keys() & {"parts", "mask_parts"}}
    return stored | {"reader_version": 1}


def manifest_from_format_2(stored: Stored) -> Stored:
    """It did not say whether its test split was given. Any sign of that keeps the split sealed."""
    tested = [case["file"] for case in stored["cases"] if case["split"] == "test"]
    names = " ".join([*tested, *stored["sheets"]]).casefold()
    is_given = "split_column" in stored["mapping"] or "test" in names or "holdout" in names
    return stored | {"test_is_given": is_given}


def store_from_format_2(stored: Stored) -> Stored:
    """Its labels were always its classes."""
    return stored | {"format_version": 3, "labels": stored["classes"], "target": {}}


def _as_utf8(name: str | None) -> str | None:
    with suppress(UnicodeError):
        return name and unicodedata.normalize("NFC", name.encode("cp437").decode())
    return name


def join_store_format_1(index: Path) -> None:
    """It had files for each split. They are joined on disk, since they may not fit in memory."""
    import numpy as np

    folder, splits = index.parent, ("train", "val", "test")
    with FileLock(folder / ".lock"):
        if (stored := json.loads(index.read_bytes()))["format_version"] != 1:
            return  # another worker was quicker
        with staged(folder / "images") as draft, draft.open("wb") as joined:
            for split in splits:
                with (folder / f"{split}.images").open("rb") as part:
                    shutil.copyfileobj(part, joined)
        rows = [np.load(folder / f"{split}.rows.npy") for split in splits]
        with staged(folder / "rows.npy") as draft:
            np.save(draft, np.concatenate(rows, axis=1))
        stored["recipe"]["reader_version"] = 1
        counts = [part.shape[1] for part in rows]
        write_text(index, json.dumps(stored | {"format_version": 2, "counts": counts}))
        for file in [*folder.glob("*.images"), *folder.glob("*.rows.npy")]:
            file.unlink()
