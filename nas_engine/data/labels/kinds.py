"""Telling PET from CT and one MRI sequence from another, so that they are never pooled."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels import vocabulary
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kind_names import (
    CHANNEL,
    FIELD_MAP,
    LABEL_MAP,
    is_sequence,
    kind_in,
    kind_of_modality,
    without_kind,
)
from nas_engine.data.labels.spelling import spelling_key, words_of
from nas_engine.data.manifest import Channel
from nas_engine.data.options import ImportOptions, is_declined, listed
from nas_engine.data.questions import Choice, Question
from nas_engine.data.readers.discovery import shared_depth, without_extension
from nas_engine.data.readers.items import Item

_OTHER = "other"
_IN_UNIT = {"SUV": ("SUV", "PET"), "HU": ("CT",)}
_SAME = {"SUV": "PET"}
_MEASURED_SEQUENCES = ("ADC", "T1map", "T2map")
_LATER_T = re.compile(r"(?<![a-z0-9])t[03-9](?![a-z0-9])", re.I)
_AIR_HU = -900
_LEAST_SHARE = 0.1
_FEWEST_PATIENTS = 3


@dataclass(frozen=True)
class Kinds:
    counts: dict[str, int]
    chosen: list[str]


def kinds_by_name(drafts: list[Draft]) -> list[str | None]:
    """From DICOM headers, from the usual words, and from what each patient has one of."""
    depth = shared_depth([draft.name for draft in drafts])
    paths = [without_extension(draft.name).split("/")[depth:] for draft in drafts]
    kinds = [_named(draft, path) for draft, path in zip(drafts, paths, strict=True)]
    if any(_LATER_T.search(draft.name) for draft in drafts):  # so T1 and T2 are stages or numbers
        kinds = [
            None if kind in ("T1", "T2") and not d.item.modality else kind
            for kind, d in zip(kinds, drafts, strict=True)
        ]
    channels = [CHANNEL.search(path[-1]) for path in paths]
    if all(channels) and all(draft.item.is_heavy for draft in drafts) and not any(kinds):
        numbers = [channel[1] if channel else "" for channel in channels]
        if _recur_in_each(numbers, [CHANNEL.sub("", "/".join(path)) for path in paths]):
            return [f"channel {int(number)}" for number in numbers]
    kinds = _refined(kinds, drafts, paths)
    named = set(filter(None, kinds))
    if len(named) == 1 and not _shares_patients(kinds, drafts):
        return [*named] * len(kinds)
    return [kind or _OTHER for kind in kinds] if named else kinds


def _named(draft: Draft, path: list[str]) -> str | None:
    # A class may be called T1 or CT.
    own = kind_in(draft.label)
    in_path = (kind for name in reversed(path) if (kind := kind_in(name)) and kind != own)
    by_path, by_header = next(in_path, None), kind_of_modality(draft.item.modality)
    if by_header == "MR":
        candidates = (kind_in(draft.item.description), by_path)
        return next((kind for kind in candidates if is_sequence(kind) and kind != own), "MR")
    return None if by_header == own and own else by_header or by_path


def _refined(
    kinds: list[str | None], drafts: list[Draft], paths: list[list[str]]
) -> list[str | None]:
    """Tell volumes apart by a word that each patient has once, such as arterial and venous."""
    refined = list(kinds)
    for kind in set(kinds) - {FIELD_MAP, LABEL_MAP}:
        volumes = (at for at, draft in enumerate(drafts) if draft.item.is_heavy and draft.group)
        places = [at for at in volumes if kinds[at] == kind]
        owners = [str(drafts[at].group) for at in places]
        for words in (
            [_telling_words(drafts[at].item.description, drafts[at]) for at in places],
            [_telling_words(" ".join(paths[at]), drafts[at]) for at in places],
        ):
            if _recur_in_each(words, owners):
                common = _recurring(words, owners)
                shared = set.intersection(*(set(each.split()) for each in common))
                for at, each in zip(places, words, strict=True):
                    own = [word for word in each.split() if word not in shared]
                    refined[at] = " ".join(own) or kind if each in common else _OTHER
                break
    return refined


def _telling_words(name: str, draft: Draft) -> str:
    """Without numbers, sides, visits and the label, in which one kind's scans may differ."""
    known = set(words_of(f"{draft.label} {draft.group or ''}"))
    return " ".join(
        word
        for word in words_of(re.sub(r"[^\W_]*\d[^\W_]*", " ", name))
        if len(word) > 1 and word not in known and not vocabulary.names_a_side_or_time(word)
    )


def _recurring(values: list[str], owners: list[str]) -> set[str]:
    """The values that most patients have. Such a word is never one person's name."""
    counts = Counter(value for value, _ in set(zip(values, owners, strict=True)))
    enough = max(_FEWEST_PATIENTS, 0.6 * len(set(owners)))
    return {value for value, count in counts.items() if count >= enough}


def _recur_in_each(values: list[str], owners: list[str]) -> bool:
    return len(_recurring(values, owners)) > 1


def _shares_patients(kinds: list[str | None], drafts: list[Draft]) -> bool:
    """Whether patients have volumes of no known kind beside those of a known one."""
    patients = defaultdict(set)
    for kind, draft in zip(kinds, drafts, strict=True):
        if draft.group and draft.item.is_heavy:
            patients[bool(kind)].add(draft.group)
    return bool(patients[True] & patients[False])


def kinds_by_values(lowest: list[float]) -> list[str | None]:
    """Volumes that say nothing of their kind: only CT has air far below zero."""
    has_air = [value <= _AIR_HU for value in lowest]
    has_no_negatives = [value > -1 for value in lowest]
    if min(sum(has_air), sum(has_no_negatives)) < _LEAST_SHARE * len(lowest):
        return [None] * len(lowest)
    return ["not CT" if positive else "CT" for positive in has_no_negatives]


def kind_among(item: Item, kinds: Sequence[str]) -> str | None:
    """Which of a model's kinds one scan is, with no cohort to tell it by."""
    path = without_extension(item.name).split("/")
    channel, named = CHANNEL.search(path[-1]), _named(Draft(item), path)
    if channel and not named:
        named = f"channel {int(channel[1])}"
    words = set(words_of(f"{' '.join(path)} {item.description}"))
    # Such as arterial and venous, which are both CT by their headers.
    by_words = [k for k in kinds if not kind_in(k) and set(words_of(k)) <= words]
    same = [kind for kind in kinds if _SAME.get(kind, kind) == _SAME.get(named or "", named)]
    return next(iter(by_words if len(by_words) == 1 else same), None)


def choose_kinds(
    drafts: list[Draft], kinds: list[str | None], options: ImportOptions, report: Report
) -> tuple[list[Draft], Kinds]:
    """The scans of the kinds that are meant. The others go in the report."""
    counts = dict(sorted(Counter(filter(None, kinds)).items()))
    if is_declined(options.kinds) or not (counts or wants_several(options)):
        return drafts, Kinds(counts, [])
    chosen = _chosen(counts, options) or _only_sensible(counts, options)
    if not chosen:
        raise _which_kind(drafts, kinds, counts)
    for draft, kind in zip(drafts, kinds, strict=True):
        if kind not in chosen:
            wanted = f"not {' or '.join(chosen)}"
            cause = f"its kind of scan is {kind}" + f", {wanted}" * (kind != wanted)
            report.skip(draft.name, cause, f"Skipped, because {cause}")
    kept = [draft for draft, kind in zip(drafts, kinds, strict=True) if kind in chosen]
    return kept, Kinds(counts, chosen)


def wants_several(options: ImportOptions) -> bool:
    return len(listed(options.kinds)) > 1


def channel_of(kind: str, units: str | None) -> Channel:
    is_mri = kind == "MR" or (is_sequence(kind) and kind not in _MEASURED_SEQUENCES)
    return Channel(name=kind, units=units, is_relative=is_mri and not units)


def unit_for(kind: str, declared: str | None) -> str | None:
    """Among several kinds, a declared unit is that of the kind which can have it."""
    return declared if kind in _IN_UNIT.get(declared or "", ()) else None


def is_pet(kind: str | None) -> bool:
    return kind in _IN_UNIT["SUV"]


def _chosen(counts: dict[str, int], options: ImportOptions) -> list[str]:
    known = {spelling_key(kind): kind for kind in counts}
    found = []
    for name in listed(options.kinds):
        spelt = (known.get(spelling_key(text or "")) for text in (name, kind_in(name)))
        if not (kind := next(filter(None, spelt), None)):
            has = f"It has {some(counts, 20)}" if counts else "Its files' names tell no kinds apart"
            raise InputError(f"it has no scans of the kind '{name}'. {has}.")
        found.append(kind)
    return list(dict.fromkeys(found))


def _only_sensible(counts: dict[str, int], options: ImportOptions) -> list[str]:
    declared = [kind for kind in _IN_UNIT.get(options.units or "", ()) if kind in counts]
    return scans if len(scans := _real(counts)) == 1 else declared[:1]


def _real(counts: dict[str, int]) -> list[str]:
    return [kind for kind in counts if kind not in (FIELD_MAP, LABEL_MAP)] or list(counts)


def _shares_kinds(drafts: list[Draft], kinds: list[str | None]) -> bool:
    """Whether some patient or study has scans of two kinds."""
    owners = [draft.group or study_of(draft.name) for draft in drafts]
    return len(set(zip(owners, kinds, strict=True))) > len(set(owners))


def study_of(name: str) -> str:
    """A scan's path without its kind."""
    parts = map(without_kind, without_extension(name).casefold().split("/"))
    return "/".join(filter(None, parts))


def _which_kind(drafts: list[Draft], kinds: list[str | None], counts: dict[str, int]) -> Question:
    examples = {kind: draft.name for draft, kind in zip(drafts[::-1], kinds[::-1], strict=True)}
    choices = [
        Choice.of(f"{kind}: {count:,} scans, such as {examples[kind]}", kinds=kind)
        for kind, count in counts.items()
    ]
    # Headers cannot be mistaken, and hardly can the usual words beside each other in one patient.
    each = {(d.group, kind) for d, kind in zip(drafts, kinds, strict=True) if kind_in(kind or "")}
    is_sure = len(each) > len(dict(each)) > 1 or any(draft.item.modality for draft in drafts)
    volumes = {kind for d, kind in zip(drafts, kinds, strict=True) if d.item.is_heavy}
    # PET leads, so that its mask and its slices are the ones that count.
    together = sorted(
        (k for k in _real(counts) if k in volumes - {_OTHER}), key=lambda k: not is_pet(k)
    )
    if together[1:] and _shares_kinds(drafts, kinds):
        text = f"{some(together, 20)} together, as the channels of one scan."
        choices.append(Choice.of(text, kinds=",".join(together)))
    if not is_sure:
        choices.append(Choice.of("They are really all of one kind: use them all.", kinds="none"))
    return Question(
        f"it holds {len(counts)} kinds of scan ({some(counts, 20)}), which must not be pooled. "
        "Which should be used?",
        choices,
        {"kinds": counts},
    )
