"""Reading a folder, zip or MedMNIST file into a manifest. The source is never changed."""

import hashlib
from pathlib import Path
from statistics import median_low

from nas_engine.data.discovery import Item, discover
from nas_engine.data.drafts import Draft, Report
from nas_engine.data.labels.assigning import label_scans, rename_classes
from nas_engine.data.labels.names import plain_number
from nas_engine.data.labels.sheets import Sheets
from nas_engine.data.manifest import FORMAT_VERSION, Case, Manifest
from nas_engine.data.medmnist import Arrays
from nas_engine.data.messages import some
from nas_engine.data.options import ImportOptions
from nas_engine.data.partition import partition, settle_given_split
from nas_engine.data.probing import Probed, commonest_depth, probe_all
from nas_engine.data.sources import Source, open_source
from nas_engine.errors import InputError
from nas_engine.progress import Progress, no_progress


def read_dataset(
    source: Path,
    options: ImportOptions | None = None,
    progress: Progress = no_progress,
    name: str | None = None,
) -> Manifest:
    """Raises InputError, starting with `name`, where the dataset as a whole cannot be used."""
    report = Report()
    try:
        with open_source(source) as files:
            return _read(files, options or ImportOptions(), report, progress)
    except InputError as error:
        called = name or source.resolve().name
        raise InputError(f"{called}: {error}{_likely_cause(report)}") from None


def _likely_cause(report: Report) -> str:
    """A failed import has no page for its report, so the message carries the start of it."""
    skipped = [line for line in report.general if "skipped" in line] + report.skipped
    rest = f" ({len(skipped) - 2:,} more were skipped.)" if len(skipped) > 2 else ""
    return "".join(f" {line.rstrip('.')}." for line in skipped[:2]) + rest


def _read(source: Source, options: ImportOptions, report: Report, progress: Progress) -> Manifest:
    if isinstance(source, Arrays):
        drafts = [Draft(Item(name), label, split=split) for name, label, split in source.labelled()]
        sheets, total = Sheets(), len(drafts)
    else:
        drafts, sheets, total = _from_files(source, options, report, progress)
    drafts, original_classes = rename_classes(drafts, options, report)
    order = _class_order(drafts, original_classes, options, isinstance(source, Arrays))
    drafts = settle_given_split(drafts, options, report)
    scans = partition(probe_all(source, drafts, options, report, progress), options, report)
    cases = [_case(scan) for scan in scans]
    _report_gaps(cases, report)
    labels = {case.label for case in cases}
    if lost := [label for label in order if label not in labels]:
        report.general.append(f"Every scan of the class {some(lost)} was skipped.")
    used = len(sheets.files) + len({name for scan in scans for name in _files(scan.draft)})
    tested = sorted(scan.digest for scan in scans if scan.draft.split == "test")
    return Manifest(
        format_version=FORMAT_VERSION,
        classes=[label for label in order if label in labels],
        cases=cases,
        problems=report.problems,
        fingerprint=_fingerprint(scans, order, options),
        options=options,
        sheets=sheets.files,
        columns=sheets.columns,
        mapping=sheets.mapping,
        original_classes=original_classes,
        files={"total": total, "used": used, "skipped": total - used},
        channels=3 if any(scan.is_colour for scan in scans) else 1,
        has_grey=not all(scan.is_colour for scan in scans),
        test_fingerprint=hashlib.sha256(b"".join(tested)).hexdigest() if tested else None,
        native_size=(
            median_low(scan.size[0] for scan in scans),
            median_low(scan.size[1] for scan in scans),
        ),
        depth=commonest_depth(scans),
        units=options.units or next((scan.units for scan in scans if scan.units), None),
    )


def _from_files(
    source: Source, options: ImportOptions, report: Report, progress: Progress
) -> tuple[list[Draft], Sheets, int]:
    listing = source.listing()
    found = discover(source, listing.names, options.stack_dicom, progress)
    for name, cause in listing.refused + found.refused:
        report.skip(name, cause)
    if listing.clutter:
        report.remarks.append(f"Hidden and system files are ignored: {some(listing.clutter, 3)}.")
    drafts, sheets = label_scans(source, found, options, report)
    return drafts, sheets, listing.total


def _class_order(
    drafts: list[Draft], original: dict[str, int], options: ImportOptions, by_number: bool
) -> list[str]:
    """By name; but MedMNIST's classes keep the order of their numbers, even when renamed."""
    labels = sorted({draft.label for draft in drafts})
    if not by_number or not all(name.isdecimal() for name in original):
        return labels
    renamed = [options.class_renames.get(name, name) for name in sorted(original, key=int)]
    ranks = {plain_number(name): rank for rank, name in reversed(list(enumerate(renamed)))}
    return sorted(labels, key=lambda label: ranks.get(label, len(ranks)))


def _files(draft: Draft) -> tuple[str, ...]:
    return draft.item.files + (draft.mask.files if draft.mask else ())


def _case(scan: Probed) -> Case:
    draft = scan.draft
    assert draft.split is not None
    return Case(
        file=draft.name,
        label=draft.label,
        split=draft.split,
        group=draft.group,
        mask=draft.mask.name if draft.mask else None,
        slices=draft.slices if scan.grid else None,
        extra=draft.extra,
        parts=draft.item.parts,
        mask_parts=draft.mask.parts if draft.mask else (),
        grid=scan.grid,
    )


def _report_gaps(cases: list[Case], report: Report) -> None:
    risk = "If one patient has several scans, they may fall in different splits, and scores will "
    ungrouped = [case.file for case in cases if case.group is None]
    if len(ungrouped) == len(cases):
        report.general.append(f"There are no patient ids. {risk}be too high.")
    elif ungrouped:
        report.general.append(f"No patient id is given for {some(ungrouped)}. {risk}be too high.")
    for what, lacking in (
        ("mask", [case.file for case in cases if not case.mask]),
        ("slice range", [case.file for case in cases if not case.slices]),
    ):
        if 0 < len(lacking) < len(cases):
            report.general.append(
                f"There is no {what} for {some(lacking)}. A run that uses {what}s leaves them out."
            )


def _fingerprint(scans: list[Probed], classes: list[str], options: ImportOptions) -> str:
    """Changes with any pixel, label, patient, split or mask; not with how a sheet was saved."""
    hashed = hashlib.sha256(repr((classes, options.units, options.frame)).encode())
    for scan in scans:
        draft = scan.draft
        facts = (draft.label, draft.group, draft.split, draft.slices, scan.grid, scan.mask_digest)
        hashed.update(scan.digest + repr(facts).encode())
    return hashed.hexdigest()
