"""The choices that a user makes about data. Forms, options and docs are generated from them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from nas_engine.core.validation import Group, setting
from nas_engine.tasks.target import TaskName

Side = Annotated[int, Field(ge=8, le=1024)]
Axis = Literal["axial", "coronal", "sagittal"]
Crop = Literal["none", "mask", "centre", "box"]
Box = tuple[int, int, int, int]  # left, top, right, bottom; right and bottom lie just outside

PATIENT_MARK = "{patient}"
USUAL_SLICES = 32  # of a whole scan


def _text(title: str) -> Any:
    return setting(None, title, max_length=2000)


def is_declined(column: str | None) -> bool:
    """Whether the user typed none, rather than leaving the choice to the importer."""
    return (column or "").lower() == "none"


def listed(text: str | None) -> list[str]:
    """The names in an option that takes several with commas between."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def is_listed(column: str, text: str | None) -> bool:
    """A heading may itself hold commas, so the list is searched and not split."""
    column, text = (f",{','.join(listed(each)).casefold()}," for each in (column, text))
    return column != ",," and column in text


class ImportOptions(Group):
    """How a dataset is read. Changing these needs no new upload."""

    model_config = ConfigDict(str_strip_whitespace=True)

    sheet: str | None = _text("Label sheet")
    """The file name of the sheet to read, or several with commas between. Leave it empty to read
    every sheet that names the scans. Type none to use no sheet."""
    file_column: str | None = _text("File column")
    """The column that names each scan or its folder. Empty: a usual name."""
    label_column: str | None = _text("Label column")
    """The column that holds the class to predict, or a 0/1 column for each class or finding with
    commas between. Empty: a usual name. Type none to take the classes from folders."""
    task: TaskName | None = setting(None, "Task")
    """What to predict: one of several classes, several findings at once (multi-label), an ordered
    grade (ordinal) or a number (regression). Empty: classes, unless the labels leave a doubt."""
    grades: str | None = _text("Grades in order")
    """For ordinal: the grades from the lowest up, with commas between. Empty: by their numbers, or
    by usual words such as mild and severe."""
    empty_findings: Literal["unknown", "absent"] | None = setting(None, "Empty cells")
    """For multi-label: what an empty cell in a finding's column means. Empty: unknown, so it is
    left out of training and scoring."""
    class_folder: str | None = _text("A class folder")
    """The name of any one class's folder, such as benign. The folders at its depth are the
    classes."""
    finding: str | None = _text("One finding")
    """Where a label joins several findings, such as Effusion|Mass: the one finding to tell from all
    other scans."""
    joined_findings: Literal["skip", "classes"] | None = setting(None, "Joined findings")
    """skip leaves out the scans with several findings; classes makes each combination a class of
    its own."""
    test_labels: Literal["true", "placeholders"] | None = setting(None, "Test labels")
    """Where every test scan has the same label: whether that is true, or a placeholder. Scans with
    placeholders are left out."""
    class_renames: dict[str, str] = setting({}, "Class renames", max_length=1000)
    """A new name for each class that needs one. Give classes the same name to merge them, or an
    empty name to leave one out."""
    shared_columns: str | None = _text("Columns to share")
    """Columns of the sheet that may appear in reports and their tables, with commas between. Plain
    measurements, and categories that many patients share, do so anyway."""
    group_column: str | None = _text("Patient column")
    """The column of patient or lesion ids. Each id stays in one split. Empty: a usual name. Type
    none to treat every scan as another patient."""
    patient_folder: str | None = _text("A patient's folder")
    """The name of any one patient's folder. The folders at its depth are the patients. Type none if
    no folders are."""
    patient_pattern: str | None = _text("Patient id in names")
    """Where the id stands, with * for any text: {patient}_* for 17_left.jpg, or {patient}/*/* for
    17/visit2/a.jpg. Put semicolons between several. Type none if file names hold no id."""
    ids_restart: bool = setting(False, "Ids start again in each split")
    """Whether patient 1 of the training split and patient 1 of the test split are different
    people."""
    mask_column: str | None = _text("Mask column")
    """The column that names each scan's mask. Empty: a usual name. Type none to use no column."""
    structure: str | None = _text("Structure")
    """Which structure of an RTSTRUCT, SEG or .seg.nrrd file is the mask, such as GTV. Several names
    with commas between are joined, and * stands for any text."""
    first_slice_column: str | None = _text("First slice column")
    """The column with each volume's first slice. Empty: a usual name. Type none to use no
    column."""
    last_slice_column: str | None = _text("Last slice column")
    """The column with each volume's last slice. Empty: a usual name. Type none to use no column."""
    kinds: str | None = _text("Kinds of scan")
    """Where the files hold several kinds, such as PET and CT or MRI sequences: those to use, as the
    import lists them. Several, with commas between, become the channels of one scan. Type none if
    they are really all of one kind."""
    path_contains: str | None = _text("Only scans whose path contains")
    """Keeps the scans with this text in their file or folder name, such as frontal."""
    units: Literal["SUV", "HU"] | None = setting(None, "Unit of the values")
    """Only DICOM files name their unit. Declare body-weight SUV or Hounsfield units, and scans
    known to be in another unit are refused."""
    frame: int | None = setting(None, "Frame of 4D files", 1, 10_000)
    """Which time point of a 4D file to use, counted from 1."""
    stack_dicom: bool = setting(True, "Stack DICOM slices")
    """Join the slices of a series into one volume. Turn it off where each DICOM file is a separate
    picture."""
    split_column: str | None = _text("Split column")
    """The column that says train, val or test. Empty: a usual name. Type none to ignore any given
    split and draw a new one."""
    val_share: float = setting(0.15, "Validation share", gt=0, le=0.5)
    """The part of each class that guides the search, where no split is given."""
    test_share: float = setting(0.15, "Test share", 0, 0.45)
    """The part of each class kept for the final score, where no split is given."""
    val_per_class: int | None = setting(None, "Validation scans for each class", 1, 100_000)
    """A fixed count instead of a share. It replaces any given split."""
    test_per_class: int | None = setting(None, "Test scans for each class", 0, 100_000)
    """A fixed count instead of a share. It replaces any given split."""
    split_seed: int = setting(0, "Split seed", 0, 2**31 - 1)
    """The same seed draws the same split. Change it to draw another."""

    @field_validator("patient_pattern")
    @classmethod
    def _check_pattern(cls, text: str | None) -> str | None:
        patterns = [] if is_declined(text) else filter(str.strip, (text or "").split(";"))
        if any(pattern.count(PATIENT_MARK) != 1 for pattern in patterns):
            raise ValueError(f"write {PATIENT_MARK} once, where the id stands: {PATIENT_MARK}_*")
        return text

    @property
    def replaces_given_split(self) -> bool:
        counts = (self.val_per_class, self.test_per_class)
        return is_declined(self.split_column) or counts != (None, None)


class Preprocessing(Group):
    """What part of each scan a run shows to the network, and at what size."""

    image_size: tuple[Side, Side] | None = setting(None, "Image size")
    """Pixels that the network sees: 64, or rows and columns as 77x104. Leave it empty to have it
    chosen for you."""
    crop: Crop = setting("none", "Crop")
    """none keeps the whole scan; mask crops to the mask where the dataset has masks; centre cuts
    the image size out of a volume's middle, and leaves 2D pictures whole; box cuts out the crop
    box."""
    crop_box: str | None = setting(
        None,
        "Crop box",
        pattern=r"^\s*\d{1,6}(\s*,\s*\d{1,6}){3}\s*$",
        json_schema_extra={"allowed": "four whole numbers with commas between"},
    )
    """Left, top, right and bottom in the scan's own pixels, as 12,25,116,102."""
    crop_margin: float = setting(0.1, "Margin around the mask", 0, 2)
    """The surroundings kept on each side, as a share of the mask's size."""
    blank_outside_mask: bool = setting(False, "Blank outside the mask")
    """When cropping to the mask, also erase everything outside it."""
    slice_axis: Axis = setting("axial", "Slice direction")
    """How volumes are cut into slices."""
    slice_choice: Literal["auto", "all", "mask", "sheet", "range"] = setting(
        "auto", "Slices to use"
    )
    """All, those that the mask touches, each patient's range from the sheet, or one range for
    everyone. auto takes that range if it is given, then the sheet or masks if nine in ten scans
    have them, and else all."""
    first_slice: int | None = setting(None, "First slice", 1, 100_000)
    """Start of the range, counted from 1: from the feet (axial), the front (coronal) or the
    patient's right (sagittal)."""
    last_slice: int | None = setting(None, "Last slice", 1, 100_000)
    """End of the range. This slice is included."""
    pixel_mm: float | None = setting(None, "Pixel size in mm", 0.01, 100)
    """The common grid for volumes. Leave it empty to fit the training scans."""
    whole_scans: bool | None = setting(None, "Whole scans")
    """Whether a network sees all of a volume at once, or one slice at a time with its answers
    averaged. Empty: whole, except in a search over cells."""
    scan_slices: int | None = setting(None, "Slices of a whole scan", 2, 512)
    """How many slices each volume is resampled to. Leave it empty to have it chosen for you."""

    @field_validator("image_size", mode="before")
    @classmethod
    def _read_size(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = [side.strip() for side in re.split("[xX×,]", value)]
            return value * 2 if len(value) == 1 else value
        return (value, value) if isinstance(value, int) else value

    @model_validator(mode="after")
    def _check_crop(self) -> Self:
        if (self.crop == "box") != (self.box is not None):
            raise ValueError("a crop box goes with the crop called box: give both or neither")
        if self.box and (self.box[0] >= self.box[2] or self.box[1] >= self.box[3]):
            raise ValueError("the crop box is empty: give its left, top, right and bottom")
        return self

    @model_validator(mode="after")
    def _check_slices(self) -> Self:
        first, last = self.first_slice, self.last_slice
        if first is None and last is None and self.slice_choice != "range":
            return self
        if first is None or last is None or first > last:
            raise ValueError("a slice range needs a first slice, and a last that is not before it")
        if self.slice_choice not in ("auto", "range"):
            raise ValueError("a first and a last slice go with the slice choice called range")
        return self

    def store_key(self) -> str:
        """Equal for settings that prepare the same pixels."""
        unused = set() if self.whole_scans else {"whole_scans", "scan_slices"}
        return self.model_dump_json(include=Preprocessing.model_fields.keys() - unused)

    @property
    def box(self) -> Box | None:
        if self.crop_box is None:
            return None
        left, top, right, bottom = map(int, self.crop_box.split(","))
        return left, top, right, bottom


class Folding(Group):
    """How patients are dealt into the folds of a cross-validation."""

    folds: int | None = setting(None, "Folds", 2, 50)
    """Repeat the whole search in this many folds, so that every patient is scored by a model that
    never saw them. The searches share the budget. A test split that came with the data stays
    sealed. Empty: one split."""
    fold_column: str | None = _text("Fold column")
    """A column of the sheet, such as the hospital. Each of its values is then left out in turn."""
    fold_repeats: int = setting(1, "Fold repeats", 1, 20)
    """How often the patients are dealt into folds anew."""
