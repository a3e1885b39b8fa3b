"""One frozen reading of a dataset: which scan has which label, patient and split."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from nas_engine.core.files import write_text
from nas_engine.core.values import Value
from nas_engine.core.versions import Format
from nas_engine.data.findings import Finding, summarised
from nas_engine.data.options import ImportOptions
from nas_engine.data.upgrades import manifest_from_format_1, manifest_from_format_2
from nas_engine.data.value_range import ValueRange
from nas_engine.tasks.target import Target

if TYPE_CHECKING:
    from nas_engine.tasks.task import Task

FORMAT = Format("an imported dataset", [manifest_from_format_1, manifest_from_format_2])
READER_VERSION = 2  # `readers.versions` says what each one reads
PROBLEMS_IN_SUMMARY = 200
_NOT_IN_SUMMARY = {"cases", "classes", "target", "problems", "findings", "options"}
_NOT_IN_SUMMARY |= {"format_version", "reader_version"}

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
# "measured" is a DICOM or NIfTI value, whose meaning does not depend on how it was stored.
Depth = Literal["8-bit", "16-bit", "float", "measured"]


class Grid(BaseModel):
    """A volume's geometry, each as (slices, rows, columns) of the axial view."""

    shape: tuple[int, int, int]
    spacing: tuple[float, float, float] | None = None
    mask_shape: tuple[int, int, int] | None = None  # of the box around the mask

    @property
    def has_scale(self) -> bool:
        return self.spacing is not None and all(self.spacing)


class NamedFile(BaseModel):
    name: str
    parts: tuple[str, ...] = ()


class Channel(Value):
    """One kind of scan, as a channel of a network's input."""

    name: str
    units: str | None = None
    # MRI's values have no unit, so each scan is divided by its own typical one.
    is_relative: bool = False


class Measures(NamedTuple):
    """Of a scan, or of the region in its mask. A simple rival has only these to go by."""

    highest: float
    mean: float
    spread: float
    size: float  # a volume's in ml, or in voxels where it has no scale; a picture's in pixels
    redness: float  # mean red less mean blue


class Case(BaseModel):
    """One picture or volume."""

    file: str
    label: str
    split: SplitName
    group: str | None = None
    mask: str | None = None
    slices: tuple[int, int] | None = None
    extra: dict[str, str] = {}
    # The files behind a name that is not itself one file: a DICOM series, or a header and data.
    parts: tuple[str, ...] = ()
    mask_parts: tuple[str, ...] = ()
    more_masks: tuple[NamedFile, ...] = ()  # the scan's region is the union of all its masks
    structures: tuple[str, ...] = ()  # those in use, where the masks hold named ones
    grid: Grid | None = None
    value_range: ValueRange | None = None
    # Of its pixels, in hex. It is the same under any name, split, crop or image size.
    digest: str | None = None
    other_kinds: tuple[NamedFile, ...] = ()  # its further channels
    # Shared by scans that are near copies, and must stay on one side of any split.
    cluster: int | None = None
    sides: tuple[int, int] | None = None  # rows and columns
    file_bytes: int | None = None
    scanner: str | None = None  # the maker and model in a DICOM header
    whole: Measures | None = None
    region: Measures | None = None


class Manifest(BaseModel):
    format_version: int
    reader_version: int = Field(le=READER_VERSION)
    classes: list[str]  # or findings, or grades from the lowest up, or the name of a number
    target: Target = Target()
    cases: list[Case]
    problems: list[str]
    fingerprint: str
    options: ImportOptions
    sheets: list[str]
    columns: list[str]
    mapping: dict[str, str]  # a column option's name -> the column that was used
    original_classes: dict[str, int]  # before renames, so that a form can offer them again
    files: dict[str, int]  # total, used, skipped
    channels: int
    native_size: tuple[int, int]
    depth: Depth
    units: str | None
    has_grey: bool = True
    # Of the test split's pixels alone, so that it outlasts renaming, relabelling or a new upload.
    test_fingerprint: str | None = None
    findings: list[Finding] = []  # the problems, by cause
    kinds: dict[str, int] = {}  # every kind of scan among the files, with its count
    kind: str | None = None  # the one that was imported, or several with commas between
    channel_kinds: list[Channel] = []  # of volumes: one for each of those
    test_is_given: bool = False  # by the dataset, and not drawn by the import
    # Where the labels and the patients came from, in words.
    labels_from: str = ""
    patients_from: str = ""

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(exclude_defaults=True))

    @classmethod
    def load(cls, path: Path) -> Self:
        return FORMAT.read(cls, path)

    @property
    def task(self) -> "Task[Any]":
        from nas_engine.tasks.registry import task_for  # NumPy is slow to import

        return task_for(self.classes, self.target)

    @property
    def ledger_key(self) -> str:
        return self.test_fingerprint or self.fingerprint

    @property
    def has_groups(self) -> bool:
        return any(case.group is not None for case in self.cases)

    @property
    def has_masks(self) -> bool:
        return any(case.mask for case in self.cases)

    @property
    def has_volumes(self) -> bool:
        return self.cases[0].grid is not None

    @property
    def has_slice_ranges(self) -> bool:
        return any(case.slices for case in self.cases)

    def group_numbers(self) -> list[int]:
        return number_groups([case.group for case in self.cases])

    def summary(self) -> dict[str, Any]:
        """Counts and findings, small enough for a database row however large the dataset."""
        task, sizes = self.task, Counter(case.split for case in self.cases)
        counts = Counter((name, c.split) for c in self.cases for name in task.names_in(c.label))
        table = {name: {split: counts[name, split] for split in SPLITS} for name in self.classes}
        problems = self.problems[:PROBLEMS_IN_SUMMARY]
        if unlisted := len(self.problems) - len(problems):
            problems.append(f"{unlisted:,} more problems are not shown here.")
        return {
            "images": len(self.cases),
            "groups": len(set(self.group_numbers())),
            "classes": {name: sum(row.values()) for name, row in table.items()},
            "splits": {split: sizes[split] for split in SPLITS},
            "task": self.target.task,
            "class_splits": table,
            "problems": problems,
            "problem_count": len(self.problems),
            "findings": summarised(self.findings, self.problems),
            "has_groups": self.has_groups,
            "has_masks": self.has_masks,
            "has_volumes": self.has_volumes,
            "has_slice_ranges": self.has_slice_ranges,
            **self.model_dump(
                mode="json",
                exclude=_NOT_IN_SUMMARY,
            ),
        }


def number_groups(groups: list[str | None]) -> list[int]:
    """Number the patients from 0. A scan without an id counts as a patient of its own."""
    numbers: dict[str | int, int] = {}
    return [
        numbers.setdefault(index if group is None else group, len(numbers))
        for index, group in enumerate(groups)
    ]
