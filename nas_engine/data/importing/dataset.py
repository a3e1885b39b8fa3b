"""Reading a folder, zip or MedMNIST file into a manifest. The source is never changed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from statistics import median_low

from nas_engine.core.errors import InputError
from nas_engine.core.progress import Progress, no_progress
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.importing.channels import named_unit, probe_kinds
from nas_engine.data.importing.nested_copies import without_nested_copies
from nas_engine.data.importing.partition import all_for_testing, partition, settle_given_split
from nas_engine.data.importing.probed import Probed
from nas_engine.data.importing.probing import probe_all
from nas_engine.data.importing.uniformity import commonest_depth
from nas_engine.data.labels.assigning import Labelled, label_scans
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kinds import Kinds, channel_of, choose_kinds, kinds_by_values
from nas_engine.data.labels.rows import Sheets
from nas_engine.data.labels.spelling import plain_number
from nas_engine.data.labels.targets import settle_targets, target_of
from nas_engine.data.manifest import FORMAT, READER_VERSION, Case, Channel, Manifest
from nas_engine.data.options import ImportOptions
from nas_engine.data.questions import Question
from nas_engine.data.readers.discovery import discover
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.medmnist import Arrays
from nas_engine.data.readers.reading import open_source
from nas_engine.data.readers.sources import Source
from nas_engine.data.shortcuts import shortcuts
from nas_engine.tasks.registry import task_for
from nas_engine.tasks.target import Target


def read_dataset(
    source: Path,
    options: ImportOptions | None = None,
    progress: Progress = no_progress,
    name: str | None = None,
    sheets: Sequence[Path] = (),
    whole: bool = False,
) -> Manifest:
    """Raises InputError, starting with `name`, where the dataset as a whole cannot be used.

    `sheets` are label sheets from elsewhere. `whole` is for scoring a model on all the scans: they
    are not split but all put in `test`, and none is left out as a copy.
    """
    report, called = Report(), name or source.resolve().name
    try:
        with open_source(source) as files:
            return _read(files, sheets, whole, options or ImportOptions(), report, progress)
    except Question as asked:
        raise asked.about(called) from None
    except InputError as error:
        raise InputError(f"{called}: {error}{_likely_cause(report)}") from None


def _likely_cause(report: Report) -> str:
    """A failed import has no page for its report, so the message carries the start of it."""
    skipped = report.skipped
    rest = f" ({len(skipped) - 2:,} more were skipped.)" if len(skipped) > 2 else ""
    return "".join(f" {line.rstrip('.')}." for line in skipped[:2]) + rest


def _read(
    source: Source,
    added: Sequence[Path],
    whole: bool,
    options: ImportOptions,
    report: Report,
    progress: Progress,
) -> Manifest:
    read, total = _labelled(source, added, options, report, progress)
    sheets, is_array = read.sheets, isinstance(source, Arrays)
    if is_array and sheets.flags and options.task is None:
        options = options.model_copy(update={"task": "multi-label"})
    settled = settle_targets(read.drafts, sheets, options, report)
    drafts, order = settled.drafts, settled.names
    if is_array and options.task in (None, "classes"):
        order = _by_their_numbers(order, settled.original, options)
    if not whole:
        is_stated = is_array or "split_column" in sheets.mapping
        drafts = settle_given_split(drafts, is_stated, options, report)
    test_is_given = any(draft.split == "test" for draft in drafts)
    scans, kinds, channels = _probed(source, drafts, read.kinds, options, report, progress)
    task = task_for(order, Target(task=options.task or "classes"))
    scans = all_for_testing(scans) if whole else partition(scans, task, options, report)
    cases = [scan.as_case() for scan in scans]
    _report_gaps(cases, report)
    labels = {name for label in {case.label for case in cases} for name in task.names_in(label)}
    if lost := [label for label in order if label not in labels]:
        report.warn(f"Every scan of the {task.noun} {some(lost)} was skipped.")
    classes = [label for label in order if label in labels]
    for shortcut in shortcuts(cases, task_for(classes, task.target)):
        report.warn(shortcut.sentence)
    trained = [case.label for case in cases if whole or case.split == "train"]
    used = len(sheets.files) + len({name for scan in scans for name in _files(scan.draft)})
    tested = sorted(scan.digest for scan in scans if scan.draft.split == "test")
    return Manifest(
        format_version=FORMAT.version,
        reader_version=READER_VERSION,
        classes=classes,
        target=target_of(task.target.task, trained),
        cases=cases,
        problems=report.problems,
        findings=report.findings,
        kinds=kinds.counts,
        kind=", ".join(kinds.chosen) or None,
        channel_kinds=channels,
        test_is_given=test_is_given,
        labels_from=read.labels_from,
        patients_from=read.patients_from,
        fingerprint=_fingerprint(scans, order, options),
        options=options,
        sheets=sheets.files,
        columns=sheets.columns,
        mapping=sheets.mapping,
        original_classes=settled.original,
        files={"total": total, "used": used, "skipped": total - used},
        channels=3 if any(scan.is_colour for scan in scans) else max(len(channels), 1),
        has_grey=not all(scan.is_colour for scan in scans),
        test_fingerprint=hashlib.sha256(b"".join(tested)).hexdigest() if tested else None,
        native_size=(
            median_low(scan.size[0] for scan in scans),
            median_low(scan.size[1] for scan in scans),
        ),
        depth=commonest_depth(scans),
        units=channels[0].units if channels else options.units or named_unit(scans),
    )


def _labelled(
    source: Source,
    added: Sequence[Path],
    options: ImportOptions,
    report: Report,
    progress: Progress,
) -> tuple[Labelled, int]:
    """Also counts the dataset's files."""
    if isinstance(source, Arrays):
        if added:
            raise InputError("a MedMNIST file holds its own labels, and takes no sheet.")
        drafts = [Draft(Item(name), label, split=split) for name, label, split in source.labelled()]
        said = Sheets(flags=source.findings)
        return Labelled(drafts, said, labels_from="the file's arrays"), len(drafts)
    listing = source.listing()
    names = without_nested_copies(source, listing.names, report)
    found = discover(source, names, options.stack_dicom, progress)
    for name, cause in listing.refused + found.refused:
        report.skip(name, cause)
    if listing.clutter:
        report.note(f"Hidden and system files are ignored: {some(listing.clutter, 3)}.")
    return label_scans(source, found, added, options, report), listing.total + len(added)


def _probed(
    source: Source,
    drafts: list[Draft],
    kinds: Kinds,
    options: ImportOptions,
    report: Report,
    progress: Progress,
) -> tuple[list[Probed], Kinds, list[Channel]]:
    if kinds.chosen[1:]:
        scans, channels = probe_kinds(source, drafts, kinds.chosen, options, report, progress)
        return scans, kinds, channels
    scans = probe_all(source, drafts, options, report, progress)
    if not all(scan.grid for scan in scans):
        return scans, kinds, []
    # Where names and headers told no kinds apart, the values of volumes still may.
    if not kinds.counts:
        found = kinds_by_values([scan.lowest for scan in scans])
        drafts, kinds = choose_kinds([scan.draft for scan in scans], found, options, report)
        kept = {draft.name for draft in drafts}
        scans = [scan for scan in scans if scan.draft.name in kept]
    return scans, kinds, [channel_of("".join(kinds.chosen), options.units or named_unit(scans))]


def _by_their_numbers(
    names: list[str], original: dict[str, int], options: ImportOptions
) -> list[str]:
    """MedMNIST's classes keep the order of their numbers, even when renamed."""
    if not all(name.isdecimal() for name in original):
        return names
    renamed = [options.class_renames.get(name, name) for name in sorted(original, key=int)]
    ranks = {plain_number(name): rank for rank, name in reversed(list(enumerate(renamed)))}
    return sorted(names, key=lambda label: ranks.get(label, len(ranks)))


def _files(draft: Draft) -> tuple[str, ...]:
    items = (draft.item, *draft.masks, *(other.item for other in draft.other_kinds))
    return tuple(name for item in items for name in item.files)


def _report_gaps(cases: list[Case], report: Report) -> None:
    risk = "If one patient has several scans, they may fall in different splits, and scores will "
    ungrouped = [case.file for case in cases if case.group is None]
    if len(ungrouped) == len(cases):
        report.warn(f"There are no patient ids. {risk}be too high.")
    elif ungrouped:
        report.warn(f"No patient id is given for {some(ungrouped)}. {risk}be too high.")
    for what, lacking in (
        ("mask", [case.file for case in cases if not case.mask]),
        ("slice range", [case.file for case in cases if not case.slices]),
    ):
        if 0 < len(lacking) < len(cases):
            report.note(
                f"There is no {what} for {some(lacking)}. A run that uses {what}s leaves them out."
            )


def _fingerprint(scans: list[Probed], classes: list[str], options: ImportOptions) -> str:
    """Changes with any pixel, label, patient, split or mask; not with how a sheet was saved."""
    task = () if options.task in (None, "classes") else (options.task,)
    hashed = hashlib.sha256(repr((classes, options.units, options.frame, *task)).encode())
    for scan in scans:
        draft = scan.draft
        facts = (draft.label, draft.group, draft.split, draft.slices, scan.grid, scan.mask_digest)
        hashed.update(scan.digest + repr(facts).encode())
    return hashed.hexdigest()
