"""Deciding where the labels come from: a sheet's column, or the folders at one depth."""

from collections import Counter

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.labels.columns import could_be_classes
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.headings import in_words, rank_as
from nas_engine.data.labels.kind_names import is_sequence, kind_in
from nas_engine.data.labels.levels import Layout, Level, Looks, are_alike, determines
from nas_engine.data.labels.marks import holds_marks
from nas_engine.data.labels.rows import Sheets
from nas_engine.data.labels.spelling import plain_number, spelling_key
from nas_engine.data.labels.vocabulary import PATIENT_ID, is_covariate, names_a_finding
from nas_engine.data.options import ImportOptions, is_declined
from nas_engine.data.questions import Choice, Question, commonest
from nas_engine.tasks.findings import NO_FINDING

_MAY_BE_CLASSES = (Looks.FINDINGS, Looks.WORDS, Looks.NUMBERS)
_MOST_CLASS_FOLDERS = 50
_FEWEST_ROWS, _MOST_NUMBERED_CLASSES = 8, 5
_ANSWERS = {"yes", "no", "Yes", "No"}

Columns = dict[str, list[str]]  # a value for each scan, by heading


def settle_labels(
    drafts: list[Draft], layout: Layout, sheets: Sheets, options: ImportOptions
) -> Level | None:
    """Give each scan its label. Returns the level of the class folders, if there is one."""
    if options.class_folder:
        level = layout.level_of(options.class_folder)
        return level if sheets.label_column else _label_by(level, drafts)
    columns = _category_columns(drafts)
    levels = [level for level in layout.levels if not _holds_patients(level, drafts, options)]
    if sheets.label_column:
        return _check_sheet(drafts, levels, sheets, columns, options)
    if sheets.files and not is_declined(options.label_column):
        _ask_for_column(levels, sheets, columns)
    level = _class_level(levels, layout)
    _check_unmatched(level, sheets)
    return _label_by(level, drafts)


def _check_unmatched(level: Level, sheets: Sheets) -> None:
    """A long sheet whose names fit no scan may be where the labels were meant to come from."""
    folders = set(map(spelling_key, level.distinct))
    for table in sheets.unmatched if level.looks is not Looks.FINDINGS else ():
        columns = [table.values(column) for column in table.columns]
        classes = [set(map(spelling_key, each)) for each in columns if could_be_classes(each)]
        is_long = len(table.rows) >= max(_FEWEST_ROWS, level.scans / 10)
        if is_long and classes and not any(folders <= each for each in classes):
            raise Question(
                f"{table.name} may hold the labels, but none of its columns "
                f"({some(table.columns, 12)}) names the scans. Correct the sheet, unless the "
                "folders are the classes.",
                [_folder_choice(level)],
            )


def _label_by(level: Level, drafts: list[Draft]) -> Level:
    for draft, name in zip(drafts, level.names, strict=True):
        draft.label = draft.label or name
    return level


def _category_columns(drafts: list[Draft]) -> Columns:
    headings = dict.fromkeys(heading for draft in drafts for heading in draft.extra)
    columns = ((name, [draft.extra.get(name, "") for draft in drafts]) for name in headings)
    return {name: values for name, values in columns if could_be_classes(values)}


def _holds_patients(level: Level, drafts: list[Draft], options: ImportOptions) -> bool:
    """Whether the user, the sheet or the DICOM headers call each of these folders a patient."""
    if options.patient_folder and spelling_key(options.patient_folder) in map(
        spelling_key, level.distinct
    ):
        return True
    if level.looks is Looks.FINDINGS:  # an anonymiser may give each class one id
        return False
    ids = ([draft.group for draft in drafts], [draft.item.patient for draft in drafts])
    return any(len(set(each)) > 2 and are_alike(level.names, each) for each in ids)


def _folder_choice(level: Level) -> Choice:
    return Choice.of(f"the folders: {commonest(level.names)}", class_folder=level.distinct[0])


def _column_choices(columns: Columns) -> list[Choice]:
    return [
        Choice.of(f"{in_words(name)}: {commonest(columns[name])}", label_column=name)
        for name in sorted(columns, key=is_covariate)
    ]


def _findings_choice(columns: Columns) -> list[Choice]:
    names = [n for n, values in columns.items() if holds_marks(values) and not is_covariate(n)]
    text = f"all of these findings at once: {some(names)}"
    return [Choice.of(text, task="multi-label", label_column=", ".join(names))] if names[1:] else []


def _ask_for_column(levels: list[Level], sheets: Sheets, columns: Columns) -> None:
    """Beside a sheet with no known label heading, class folders count only if it has no rival."""
    folders = [
        level
        for level in levels
        if level.looks in (*_MAY_BE_CLASSES, Looks.VIEWS) and len(level.distinct) < level.scans
    ]
    if folders and not _has_rival(folders, columns):
        return
    text = f"no column of {some(sheets.files)} is clearly the label. Choose the label column."
    choices = _findings_choice(columns) + _column_choices(columns)
    if choices := choices + list(map(_folder_choice, folders)):
        raise Question(text, choices)
    raise InputError(f"{text} The columns are {some(sheets.columns, 30)}.")


def _has_rival(folders: list[Level], columns: Columns) -> bool:
    """A column that repeats the folders confirms them, unless it calls them sites or sexes."""
    level = next((level for level in folders if level.looks is Looks.FINDINGS), folders[0])
    same = [name for name, values in columns.items() if are_alike(level.names, values)]
    if level.looks is Looks.FINDINGS:  # plainly classes, so only another diagnosis is a rival
        texts = (text for name, values in columns.items() for text in {name, *values} - _ANSWERS)
        return not same and any(map(names_a_finding, texts))
    return any(map(is_covariate, same)) or not all(
        name in same or is_covariate(name) for name in columns
    )


def _check_sheet(
    drafts: list[Draft],
    levels: list[Level],
    sheets: Sheets,
    columns: Columns,
    options: ImportOptions,
) -> Level | None:
    """Ask where the sheet's labels have a rival."""
    labels, heading = [draft.label for draft in drafts], str(sheets.label_column)
    own = Choice.of(f"{in_words(heading)}: {commonest(labels)}", label_column=heading)
    rivals = {name: values for name, values in columns.items() if not is_covariate(name)}
    if (
        not (options.label_column or options.task == "multi-label")
        and NO_FINDING in labels
        and rivals
    ):
        raise Question(
            f"no column of {some(sheets.files)} is clearly the label. Which one is it?",
            [*_column_choices(rivals), own],
        )
    level = next((each for each in levels if _are_classes(each, labels, heading, columns)), None)
    if level is None:
        return None
    both = [(n, draft) for n, draft in zip(level.names, drafts, strict=True) if n and draft.label]
    if not both and set(map(spelling_key, labels)) & set(map(spelling_key, level.distinct)):
        return _label_by(level, drafts)  # such as class folders to train on, and a sheet to test
    if options.label_column or _agree(level.names, labels, heading):
        return level
    raise Question(
        f"the class folders and {in_words(heading)} of {some(sheets.files)} disagree. "
        f"{_oddest(both)}Which of them holds the classes?",
        [_folder_choice(level), own],
    )


def _oddest(both: list[tuple[str, Draft]]) -> str:
    """A scan whose label is the rarest for its folder."""
    counts = Counter((name, draft.label) for name, draft in both)
    differing = [pair for pair in both if spelling_key(pair[0]) != spelling_key(pair[1].label)]
    if not differing:
        return ""
    _, draft = min(differing, key=lambda pair: counts[pair[0], pair[1].label])
    return f"{draft.name} has the label '{draft.label}' in the sheet. "


def _are_classes(level: Level, labels: list[str], heading: str, columns: Columns) -> bool:
    """Whether these folders, beside a sheet with labels, could have been meant as the classes."""
    if len(level.distinct) > min(_MOST_CLASS_FOLDERS, level.scans / 2):
        return False
    names, classes = set(map(spelling_key, level.distinct)), set(map(spelling_key, labels))
    if level.looks is Looks.FINDINGS or len(names & classes) > len(names) / 2:
        return level.looks is not Looks.NUMBERS or names <= classes
    is_few = level.looks is Looks.NUMBERS and len(names) <= _MOST_NUMBERED_CLASSES
    if level.looks is not Looks.WORDS and not is_few:
        return False
    is_site = any(is_covariate(n) and are_alike(level.names, v) for n, v in columns.items())
    is_doubtful = rank_as("label", heading) == 1 or NO_FINDING in labels
    return _nearly_alike(level.names, labels) or (is_doubtful and not is_site)


def _nearly_alike(folders: list[str], labels: list[str]) -> bool:
    """Whether each folder has a label of its own, which nearly all its scans have."""
    pairs = Counter(pair for pair in zip(folders, labels, strict=True) if all(pair))
    usual = {folder: (label, count) for (folder, label), count in pairs.most_common()[::-1]}
    is_one_each = len({label for label, _ in usual.values()}) == len(usual)
    return is_one_each and sum(count for _, count in usual.values()) > 0.8 * pairs.total()


def _agree(folders: list[str], labels: list[str], heading: str) -> bool:
    pairs = {
        (spelling_key(folder), spelling_key(label))
        for folder, label in set(zip(folders, labels, strict=True))
        if folder and label
    }
    names, classes = {name for name, _ in pairs}, {label for _, label in pairs}
    if names <= classes or classes <= names:
        is_same = all(name == label for name, label in pairs if label in names and name in classes)
        if not is_same or names == classes:
            return is_same and bool(pairs)
    if rank_as("label", heading) != 1:  # it may well merge or divide the folders' classes
        return determines(folders, labels) or determines(labels, folders)
    return are_alike(folders, labels) and all(_may_stand_for(*pair) for pair in pairs)


def _may_stand_for(folder: str, label: str) -> bool:
    """Whether one is a code or an abbreviation for the other, such as 1 or M for malignant."""
    is_code = any(
        plain_number(text).isdigit() or text in ("true", "false", "yes", "no")
        for text in (folder, label)
    )
    return is_code or folder[0] == label[0] or (names_a_finding(folder) and names_a_finding(label))


def _class_level(levels: list[Level], layout: Layout) -> Level:
    """The one depth whose folders can be the classes."""
    viable = [level for level in levels if level.looks in _MAY_BE_CLASSES]
    if not viable and layout.levels[:1] == levels[:1] != [] and _are_view_classes(levels[0]):
        return levels[0]
    if not viable:
        raise _no_labels(levels, layout)
    top, *deeper = viable
    rivals = [top, *(level for level in deeper if _is_rival(level, top))]
    findings = [level for level in rivals if level.looks is Looks.FINDINGS]
    # Under other words, mild and severe may only divide the classes. Under numbers they are them.
    if len(findings) == 1 and top.looks is not Looks.WORDS:
        return findings[0]
    if len(rivals) > 1:
        text = "the folders at more than one depth could be the classes. Which are?"
        raise Question(text, map(_folder_choice, dict.fromkeys(findings + rivals)))
    above = layout.levels[: layout.levels.index(top)]
    if any(_each_has_all(level, top) for level in above if level not in viable):
        raise _are_these_classes(top, "every patient has one of each, as of views or visits")
    return top


def _are_view_classes(level: Level) -> bool:
    """Frontal against lateral is a task, and T1 against T2 may be stages. PET and CT are not."""
    kinds = list(map(kind_in, level.distinct))
    are_stages = all(is_sequence(kind) and len(str(kind)) == 2 for kind in kinds if kind)
    return level.looks is Looks.VIEWS and (are_stages or not all(kinds))


def _is_rival(level: Level, top: Level) -> bool:
    """Folders nested in one class each are its subtypes or patients. Others recur in all."""
    if level.scans < top.scans / 2:
        return False
    if determines(level.names, top.names):
        return level.looks is Looks.FINDINGS and top.looks is not Looks.FINDINGS
    return level.looks is not Looks.NUMBERS or len(level.distinct) <= max(2, len(top.distinct) - 1)


def _each_has_all(patients: Level, level: Level) -> bool:
    if patients.looks is Looks.VIEWS or level.distinct == ["0", "1"]:
        return False
    pairs = {pair for pair in zip(patients.names, level.names, strict=True) if all(pair)}
    return len(pairs) > 0.9 * len(patients.distinct) * len(level.distinct)


def _are_these_classes(level: Level, doubt: str) -> Question:
    return Question(
        f"it has no clear labels. The folders {some(level.distinct)} do not look like classes: "
        f"{doubt}. Add a labels.csv with a file and a label column, unless they are classes.",
        [_folder_choice(level)],
    )


def _no_labels(levels: list[Level], layout: Layout) -> InputError:
    for level in levels:
        if level.looks is Looks.VIEWS:
            return _are_these_classes(level, "they are named like views or kinds of scan")
    for level in levels[:1]:
        is_sure = any(map(PATIENT_ID.search, level.distinct))
        if len(level.distinct) <= _MOST_CLASS_FOLDERS and not is_sure:
            return _are_these_classes(level, "they are named like the ids of patients or studies")
    seen = ""
    if names := layout.levels[0].distinct if layout.levels else layout.batches:
        what = "patients or studies" if layout.levels else "batches or sites"
        seen = f" The folders {some(names, 3)} are named like {what}, which are never classes."
    return InputError(
        f"it has no labels.{seen} Put the scans in two or more class folders, or add a labels.csv "
        "with a file and a label column."
    )
