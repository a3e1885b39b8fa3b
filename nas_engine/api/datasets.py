"""Reading a dataset, to check it or to work on it."""

import os
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from nas_engine.api.arguments import AnyPath, Values, existing, merged
from nas_engine.api.watching import watching
from nas_engine.core.progress import Progress
from nas_engine.core.validation import setting, validate
from nas_engine.core.wording import counted
from nas_engine.data.findings import as_lines, summarised
from nas_engine.data.importing.dataset import read_dataset
from nas_engine.data.manifest import FORMAT, READER_VERSION, Manifest
from nas_engine.data.options import ImportOptions, listed
from nas_engine.evidence.units import unit_of

FINDINGS_SHOWN, EXAMPLES_SHOWN = 10, 5


class LocalOptions(ImportOptions):
    """On the server, further sheets are uploaded instead, and no option names a path."""

    added_sheets: str | None = setting(None, "Added sheets", max_length=2000)
    """Paths of label sheets that lie outside the dataset, with commas between."""

    def read(self, data: Path, progress: Progress, whole: bool = False) -> Manifest:
        sheets = list(map(existing, listed(self.added_sheets)))
        options = ImportOptions(**self.model_dump(exclude={"added_sheets"}))
        return read_dataset(data, options, progress, sheets=sheets, whole=whole)

    def stamp(self, data: Path) -> str:
        """Changes with these options, the readers, and any file's name, size or time of change."""
        hashed = sha256(f"{self.model_dump_json()} {FORMAT.version} {READER_VERSION}".encode())
        files = map(str, [data, *map(existing, listed(self.added_sheets))])
        inside = (f"{folder}/{name}" for folder, _, names in os.walk(data) for name in names)
        for file in chain(files, sorted(inside)):
            with suppress(OSError):  # the import skips such a file
                status = os.stat(file)  # noqa: PTH116 (a Path for each file would double the time)
                facts = (
                    file,
                    status.st_ino,
                    status.st_size,
                    status.st_mtime_ns,
                    status.st_ctime_ns,
                )
                hashed.update(repr(facts).encode())
        return hashed.hexdigest()


class DataSummary(dict[str, Any]):
    """What `mednas check --json` prints."""

    def __repr__(self) -> str:
        groups = counted(self["groups"], self["unit"]) if self["has_groups"] else None
        lines = [f"{self['images']:,} scans, {groups or 'no patient ids'}"]
        for name, splits in self["class_splits"].items():
            lines.append(f"{name}: " + ", ".join(f"{n:,} {split}" for split, n in splits.items()))
        sources = {"Labels": self["labels_from"], "Patients": self["patients_from"]}
        lines += [f"{what} from {source}." for what, source in sources.items() if source]
        if self["task"] != "classes":
            lines.append(f"Task: {self['task']}.")
        if self["kind"]:
            lines.append(f"Kind of scan: {self['kind']}, of {', '.join(self['kinds'])}.")
        findings = list(as_lines(self["findings"], EXAMPLES_SHOWN))
        return "\n".join(lines + (findings or ["No problems."]))


def check_data(
    data: AnyPath, *, settings: Values = None, quiet: bool = False, **options: Any
) -> DataSummary:
    """What a folder, zip or MedMNIST file holds, and every problem in it.

    Other keywords, or the dictionary `settings`, are import options such as `label_column`.
    """
    source, chosen = existing(data), validate(LocalOptions, merged(settings, options))
    with watching(quiet, "Reading the dataset") as watcher:
        manifest = chosen.read(source, watcher.progress)
    return DataSummary(
        manifest.summary() | {"problems": manifest.problems, "unit": unit_of(manifest)}
    )


def read_data(data: Path, options: LocalOptions, quiet: bool, whole: bool = False) -> Manifest:
    """For work on it, so only the first findings are shown. `whole` draws no split."""
    with watching(quiet, "Reading the dataset") as watcher:
        manifest = options.read(data, watcher.progress, whole)
        findings = summarised(manifest.findings, manifest.problems)[:FINDINGS_SHOWN]
        for line in as_lines(findings, examples=0):
            watcher.say(line)
        if len(manifest.problems) > len(findings):
            watcher.say("`mednas check` tells more of these findings.")
    return manifest
