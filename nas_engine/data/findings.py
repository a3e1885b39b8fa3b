"""What an import has to say, grouped by cause, with the serious findings first."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from pydantic import BaseModel

EXAMPLES_IN_SUMMARY = 20
FINDINGS_IN_SUMMARY = 60
# Quoted values, and words that hold a number or a path: what differs between lines of one cause.
PARTICULARS = re.compile(r"(?<!\w)'[^']*'|(?<![^\s(])[^\s(),;]*(?:\d(?![D-])|/|\.\w)[^\s(),;]*")


class Finding(BaseModel):
    """One cause. Its lines are the next `count` of the manifest's problems."""

    cause: str
    count: int
    serious: bool = False


class _Rank(IntEnum):
    SERIOUS = 0
    NOTE = 1
    SKIPPED = 2
    REMARK = 3


class Report:
    """Gathers findings. A `topic` heads the lines of one cause; by default it is their wording."""

    def __init__(self) -> None:
        self._lines: dict[tuple[_Rank, str], list[str]] = {}

    def warn(self, line: str, topic: str | None = None) -> None:
        """Something that may make the labels wrong or the scores too high."""
        self._add(_Rank.SERIOUS, topic or line, line)

    def note(self, line: str) -> None:
        """How the dataset as a whole was read."""
        self._add(_Rank.NOTE, line, line)

    def skip(self, name: str, cause: str, topic: str | None = None) -> None:
        topic = topic or f"Skipped, because {PARTICULARS.sub('…', cause)}"
        self._add(_Rank.SKIPPED, topic, f"{name}: skipped, because {cause}")

    def remark(self, name: str, text: str, topic: str | None = None) -> None:
        topic = topic or f"Kept, but {PARTICULARS.sub('…', text)}"
        self._add(_Rank.REMARK, topic, f"{name}: {text}")

    def _add(self, rank: _Rank, topic: str, line: str) -> None:
        self._lines.setdefault((rank, topic), []).append(line)

    def _ranked(self) -> list[tuple[tuple[_Rank, str], list[str]]]:
        return sorted(self._lines.items(), key=lambda entry: entry[0][0])

    @property
    def problems(self) -> list[str]:
        return [line for _, lines in self._ranked() for line in lines]

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding(cause=topic, count=len(lines), serious=rank is _Rank.SERIOUS)
            for (rank, topic), lines in self._ranked()
        ]

    @property
    def skipped(self) -> list[str]:
        return [line for line in self.problems if ": skipped, because " in line]


def grouped(findings: list[Finding], problems: list[str]) -> Iterator[tuple[Finding, list[str]]]:
    """Each finding with its lines. Lines that no finding claims come last."""
    start = 0
    for finding in findings:
        yield finding, problems[start : start + finding.count]
        start += finding.count
    if rest := problems[start:]:
        yield Finding(cause="Other findings", count=len(rest)), rest


def summarised(findings: list[Finding], problems: list[str]) -> list[dict[str, Any]]:
    return [
        {**finding.model_dump(), "examples": lines[:EXAMPLES_IN_SUMMARY]}
        for finding, lines in list(grouped(findings, problems))[:FINDINGS_IN_SUMMARY]
    ]


def as_lines(summaries: list[dict[str, Any]], examples: int) -> Iterator[str]:
    """Summarised findings for a terminal."""
    for finding in summaries:
        mark, count = "Serious: " * finding["serious"], finding["count"]
        if count == 1:
            yield mark + finding["examples"][0]
            continue
        yield f"{mark}{finding['cause']} ({count:,})"
        yield from (f"  {line}" for line in finding["examples"][:examples])
        if 0 < examples < count:
            yield f"  and {count - examples:,} more"
