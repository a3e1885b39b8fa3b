"""What an import did with a dataset's files, in words that may leave the dataset.

An import's own lines quote sheets' cells and the names of stray files, and either can name a
person. So only causes and counts are passed on, and the names of scans.
"""

import re
from collections import Counter

from nas_engine.core.values import Value
from nas_engine.data.findings import PARTICULARS, grouped
from nas_engine.data.manifest import Manifest
from nas_engine.data.readers.discovery import without_extension

SKIPPED = re.compile(r"(?P<file>.+?): skipped, because (?P<reason>.+)")
# A line may open with the file that it is about. Its examples follow a colon, a bracket or a quote.
SUBJECT = re.compile(r"^(.+?: (?=skipped, because )|[^:]*\.\w[^:]*: )")
EXAMPLES = re.compile(r"(: (?![\d,]+\. )| \(|(?<!\w)['“]).*", re.S)
CAUSES_SHOWN = 12


class LeftOut(Value):
    file: str
    reason: str


def file_counts(manifest: Manifest) -> list[tuple[str, int]]:
    """All the files, and then the parts that add up to them."""
    files, scans = manifest.files, len(manifest.cases)
    return [
        ("Files in the dataset", files["total"]),
        ("Skipped by the import", files["skipped"]),
        ("Label sheets, masks and further files of a series", files["used"] - scans),
        ("Scans that were read", scans),
    ]


def skipped_scans(manifest: Manifest) -> list[LeftOut]:
    skipped = (match for line in manifest.problems if (match := SKIPPED.fullmatch(line)))
    return [
        LeftOut(**match.groupdict())
        for match in skipped
        if without_extension(match["file"]) != match["file"]
    ]


def reason_of(left_out: LeftOut) -> str:
    """Without the names and cells that it quotes."""
    return PARTICULARS.sub("…", EXAMPLES.sub("", left_out.reason)).strip()


def causes(manifest: Manifest) -> list[str]:
    """The first findings, each with its count and without its examples."""
    counts: Counter[str] = Counter()
    for finding, lines in grouped(manifest.findings, manifest.problems):
        is_general = finding in manifest.findings and finding.cause not in lines
        for line in lines:
            counts[finding.cause if is_general else _without_examples(line)] += 1
    told = [
        cause.rstrip(".") + (f" ({count:,})" if count > 1 else "")
        for cause, count in counts.items()
        if cause
    ]
    rest = len(told) - CAUSES_SHOWN
    return told[:CAUSES_SHOWN] + [f"And {rest:,} more"] * (rest > 0)


def _without_examples(line: str) -> str:
    wording = EXAMPLES.sub("", SUBJECT.sub("", line)).strip()
    return wording[:1].upper() + wording[1:]
