"""Telling which PET belongs with which CT: the scans that become the channels of one."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nas_engine.core.wording import some
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kinds import study_of
from nas_engine.data.labels.spelling import spelling_key


class Bundles(NamedTuple):
    whole: list[list[Draft]]  # each has one scan of each kind, in the kinds' order
    lacking: dict[str, str]  # the cause, by the name of each scan that is in none


def bundled(drafts: Sequence[Draft], kinds: Mapping[str, str], wanted: Sequence[str]) -> Bundles:
    """By their names, their patient or their folder. `kinds` has each scan's kind by its name."""
    whole, left = [], {draft.name: draft for draft in drafts}
    company: dict[str, list[Draft]] = {}
    for key in _KEYS:
        heaps = defaultdict(list)
        for draft in drafts:
            heaps[key(draft) or draft.name].append(draft)
        for heap in heaps.values():
            if key is not _study and not _may_be_one(heap):
                continue
            company |= {draft.name: heap for draft in heap if len(heap) > 1}
            is_whole = sorted(kinds[draft.name] for draft in heap) == sorted(wanted)
            if is_whole and all(draft.name in left for draft in heap):
                heap.sort(key=lambda draft: wanted.index(kinds[draft.name]))
                whole.append([left.pop(draft.name) for draft in heap])

    def cause(name: str) -> str:
        present = {kinds[name], *(kinds[d.name] for d in company.get(name, ()) if d.name in left)}
        if missing := [kind for kind in wanted if kind not in present]:
            return f"no {' or '.join(missing)} scan goes with it"
        return f"it is not clear which of {some(d.name for d in company[name])} go together"

    return Bundles(sorted(whole, key=lambda heap: heap[0].name), {n: cause(n) for n in left})


def as_one(bundle: list[Draft]) -> Draft | None:
    """The first scan with the others as its channels, unless their rows disagree."""
    lead, *others = bundle
    for name in ("label", "split"):
        given = [value for draft in bundle if (value := getattr(draft, name))]
        if len(set(map(spelling_key, given))) > 1:
            return None
        setattr(lead, name, given[0] if given else getattr(lead, name))
    for other in others:
        lead.group, lead.extra = lead.group or other.group, other.extra | lead.extra
    lead.other_kinds = tuple(others)
    return lead


def _study(draft: Draft) -> str:
    return f"/{study_of(draft.name)}"


def _patient(draft: Draft) -> str | None:
    return draft.group or draft.item.patient


def _folder(draft: Draft) -> str:
    return draft.name.rpartition("/")[0] + "/"


def _may_be_one(heap: list[Draft]) -> bool:
    """Two patients' ids, or two numbers in the files' names, keep scans apart."""
    ids = {patient for draft in heap if (patient := _patient(draft))}
    stems = (study_of(d.name.rpartition("/")[2]) for d in heap if not d.item.is_series)
    numbers = {tuple(found) for stem in stems if (found := re.findall(r"\d+", stem))}
    return len(ids) == 1 or (not ids and len(numbers) <= 1)


_KEYS: tuple[Callable[[Draft], str | None], ...] = (_study, _patient, _folder)
