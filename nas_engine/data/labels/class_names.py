"""Turning the labels as they were written into the classes to learn."""

import re
from collections import Counter

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.spelling import spelling_key, spellings, usual_spellings
from nas_engine.data.options import ImportOptions
from nas_engine.data.questions import Choice, Question, commonest

_CODE = re.compile(r"-?\d+|true|false|yes|no")
_ALWAYS_JOINS = re.compile(r"[|;]")
_MAY_JOIN = re.compile(r"[,+/&]| and |(?<=\d) (?=\d)")
UNCERTAIN = re.compile(
    r"uncertain|unsure|not sure|unknown|unclear|undetermined|inconclusive|maybe|tbd|pending|"
    r"missing|unlabel+ed|unsorted|unclassified|ungradable|excluded?|pred|unk|n\.d|[?'-]{2,}|"
    r"\[?not (?:available|reported|applicable|known|done|given|assessed|evaluated)\]?"
)
# In a sheet these are codes. Someone who made a folder for one meant it as a class.
_UNCERTAIN_IN_SHEET = re.compile(r"u|indeterminate|equivocal|-")
_FEWEST_PLACEHOLDERS = 6


def settle_classes(
    drafts: list[Draft], options: ImportOptions, report: Report, from_sheet: bool
) -> tuple[list[Draft], dict[str, int]]:
    """The scans that have a class. Also returns the classes before renames, with their counts."""
    for same in _unify(drafts):
        report.note(f"These spellings are taken to be one class: {some(same)}.")
    if from_sheet:
        drafts = without_placeholders(drafts, options, report)
    if options.finding:
        _one_finding(drafts, options.finding)
    original = dict(sorted(Counter(draft.label for draft in drafts).items()))
    drafts = _renamed(drafts, original, options, report)
    _unify(drafts)
    answered = {spelling_key(name) for pair in options.class_renames.items() for name in pair}
    drafts = _without_joined(drafts, answered, options, report)
    _ask_about_uncertain(drafts, answered, options, from_sheet)
    limits.CLASSES.check(len({draft.label for draft in drafts}))
    return drafts, original


def _unify(drafts: list[Draft]) -> list[list[str]]:
    """Give each class its commonest spelling. Returns the spellings that were merged."""
    found = spellings(draft.label for draft in drafts)
    usual = usual_spellings(found)
    for draft in drafts:
        draft.label = usual[draft.label]
    return [same for same in found if len(same) > 1]


def without_placeholders(
    drafts: list[Draft], options: ImportOptions, report: Report
) -> list[Draft]:
    """Competitions hide their test labels behind one value."""
    tested = [draft for draft in drafts if draft.split == "test"]
    labels = {draft.label for draft in tested}
    if options.test_labels == "placeholders":
        for draft in tested:
            report.skip(draft.name, "its test label is a placeholder")
        return [draft for draft in drafts if draft.split != "test"]
    is_open = not options.test_labels and not options.sheet
    has_others = len({draft.label for draft in drafts} - labels) > 0
    if is_open and has_others and len(labels) == 1 and len(tested) >= _FEWEST_PLACEHOLDERS:
        raise Question(
            f"all {len(tested):,} test scans have the label '{labels.pop()}', as if it were a "
            "placeholder. Is it their true label?",
            [
                Choice.of("It is a placeholder: leave them out.", test_labels="placeholders"),
                Choice.of("It is true.", test_labels="true"),
            ],
        )
    return drafts


def _renamed(
    drafts: list[Draft], original: dict[str, int], options: ImportOptions, report: Report
) -> list[Draft]:
    renames = {spelling_key(old): new for old, new in options.class_renames.items()}
    known = set(map(spelling_key, original))
    if unknown := [old for old in options.class_renames if spelling_key(old) not in known]:
        raise InputError(
            f"there is no class '{unknown[0]}' to rename. The classes are {some(original, 30)}."
        )
    renames = _missing_labels(known, renames, report) | renames
    for draft in drafts:
        label = renames.get(spelling_key(draft.label), draft.label)
        if not label:
            cause = f"the class '{draft.label}' was left out"
            report.skip(draft.name, cause, f"Skipped, because {cause}")
        draft.label = label
    return [draft for draft in drafts if draft.label]


def _missing_labels(labels: set[str], renames: dict[str, str], report: Report) -> dict[str, str]:
    """R and SQL write NA and NULL for no value, but among words they can be classes too."""
    others = labels - {"na", "null"}
    doubtful = sorted(labels - others - set(renames))
    are_codes = len(others) > 1 and all(map(_CODE.fullmatch, others))
    for label in map(str.upper, doubtful):
        report.note(
            f"'{label}' is taken to mean no label. If it is a class, give it a name in the renames."
            if are_codes
            else f"'{label}' is taken to be a class. If it means no label, rename it to nothing."
        )
    return dict.fromkeys(doubtful, "") if are_codes else {}


def findings_in(labels: set[str]) -> dict[str, list[str]]:
    """The findings that each label joins. `Gleason 3+4` and `ER+/PR-` are one each."""

    def parts(label: str, separator: re.Pattern[str]) -> list[str]:
        return [part for text in separator.split(label) if (part := text.strip(" []'\""))]

    split = {label: parts(label, _MAY_JOIN) for label in labels}
    alone = {spelling_key(each[0]) for each in split.values() if len(each) == 1}
    uses = Counter(key for each in split.values() for key in set(map(spelling_key, each)))

    def findings(label: str) -> list[str]:
        keys = set(map(spelling_key, split[label]))
        if _ALWAYS_JOINS.search(label) or not (keys & alone and all(uses[k] > 1 for k in keys)):
            return parts(label, _ALWAYS_JOINS) or [label]
        return split[label]

    return {label: findings(label) for label in labels}


def _one_finding(drafts: list[Draft], asked: str) -> None:
    findings = findings_in({draft.label for draft in drafts})
    names = {spelling_key(name): name for each in sorted(findings.values()) for name in each}
    if not (name := names.get(spelling_key(asked))):
        raise InputError(
            f"no scan has the finding '{asked}'. There are {some(names.values(), 30)}."
        )
    for draft in drafts:
        has_it = spelling_key(name) in map(spelling_key, findings[draft.label])
        if has_it or not UNCERTAIN.fullmatch(spelling_key(draft.label)):
            draft.label = name if has_it else f"no {name}"


def _without_joined(
    drafts: list[Draft], answered: set[str], options: ImportOptions, report: Report
) -> list[Draft]:
    findings = findings_in({draft.label for draft in drafts})
    joined = {
        label
        for label, each in findings.items()
        if each[1:] and spelling_key(label) not in answered
    }
    if not joined or options.joined_findings == "classes":
        return drafts
    several = [draft for draft in drafts if draft.label in joined]
    if options.joined_findings == "skip":
        for draft in several:
            report.skip(draft.name, "it has several findings")
        return [draft for draft in drafts if draft.label not in joined]
    counts = Counter(name for draft in drafts for name in findings[draft.label])
    raise Question(
        f"{len(several):,} scans have several findings in one label: "
        f"{commonest(draft.label for draft in several)}. What should a model learn?",
        [
            Choice.of("Every finding, each as present or absent.", task="multi-label"),
            Choice.of("Single findings: leave those scans out.", joined_findings="skip"),
            Choice.of("Each combination as a class of its own.", joined_findings="classes"),
            *(
                Choice.of(f"{name} ({count:,} scans) against all other scans.", finding=name)
                for name, count in counts.most_common()
            ),
        ],
    )


def _ask_about_uncertain(
    drafts: list[Draft], answered: set[str], options: ImportOptions, from_sheet: bool
) -> None:
    counts = Counter(draft.label for draft in drafts)
    for label, count in sorted(counts.items()):
        others = sorted(counts.keys() - {label})
        if spelling_key(label) in answered or len(others) < 2:
            continue
        if _means_uncertain(spelling_key(label), others, from_sheet):
            earlier = "".join(f"{old}={new}; " for old, new in options.class_renames.items())
            meanings = {"": "Leave these scans out.", label: "Keep it as a class of its own."}
            meanings |= {other: f"Count them as {other}." for other in others}
            raise Question(
                f"{count:,} scans have the label '{label}', which may mean uncertain or missing. "
                f"The other labels are {some(others)}. What does '{label}' mean?",
                (
                    Choice.of(text, class_renames=f"{earlier}{label}={name}")
                    for name, text in meanings.items()
                ),
            )


def _means_uncertain(label: str, others: list[str], from_sheet: bool) -> bool:
    if UNCERTAIN.fullmatch(label) or (from_sheet and _UNCERTAIN_IN_SHEET.fullmatch(label)):
        return True
    if label == "-1" and not any(re.search(r"\d", other) for other in others):
        return True
    # Beside codes from 0 to 5, a negative one, a half or a run of nines stands outside the scale.
    codes = [other for other in others if re.fullmatch(r"[0-5]", other)]
    return len(codes) > 1 and (
        (len(codes) == len(others) and bool(re.fullmatch(r"9+|-\d+", label)))
        or (label in ("-1", "0.5") and codes == ["0", "1"] and "-2" not in others)
    )
