"""What a model can be scored on: one of its own splits, or another dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.manifest import Manifest
from nas_engine.serving.card import ModelCard


@dataclass(frozen=True)
class External:
    """Another dataset. `class_map` gives the model's class for each of its own, or "" to omit."""

    name: str
    scoring: str  # from `external_name`
    source: Path
    manifest: Manifest  # read whole, with no split
    class_map: dict[str, str]
    # The ledger's keys for splits of it, under which models may have been entered without scans.
    earlier_keys: Sequence[str] = ()


Target = Literal["val", "test", "cv"] | External


def scoring_name(target: Target) -> str:
    return target.scoring if isinstance(target, External) else target


def external_name(fingerprint: str, class_map: Mapping[str, str], copy: str = "") -> str:
    """`copy` keeps two people's copies of the same scans apart."""
    facts = repr((fingerprint, sorted(class_map.items()), copy))
    return f"external-{sha256(facts.encode()).hexdigest()[:12]}"


def class_map_for(manifest: Manifest, card: ModelCard, given: Mapping[str, str]) -> dict[str, str]:
    """Grades may be read as classes, and classes as grades. Other tasks must be the model's."""
    theirs, ours = manifest.task, card.task
    if theirs.link != ours.link:
        raise InputError(
            f"The model's task is {card.target.task}, but the other dataset was read for the task "
            f"{manifest.target.task}. Read it again with the model's."
        )
    wanted = [kind.name for kind in card.preprocessing.kinds]
    if wanted[1:] and [kind.name for kind in manifest.channel_kinds] != wanted:
        raise InputError(f"Read the other dataset with the model's kinds: {','.join(wanted)}.")
    if ours.link == "identity":
        return {theirs.names[0]: ours.names[0]}
    return full_class_map(theirs.names, ours.names, given)


def full_class_map(theirs: list[str], ours: list[str], given: Mapping[str, str]) -> dict[str, str]:
    """Classes of the same name, in any letter case, need not be given."""
    known = {name.casefold(): name for name in ours} | {name: name for name in [*ours, ""]}
    given = {name.casefold(): target for name, target in given.items()}
    for name in given.keys() - {name.casefold() for name in theirs}:
        raise InputError(f"The other dataset has no class {name}. It has {some(theirs, 20)}.")
    wanted = {name: given.get(name.casefold(), name) for name in theirs}
    found = {name: known.get(t, known.get(t.casefold())) for name, t in wanted.items()}
    if unknown := [wanted[name] for name, target in found.items() if target is None]:
        raise InputError(
            f"The model has no class {some(unknown)}. Map each of the dataset's classes to one "
            f"of {some(ours, 20)}, or to nothing to leave it out."
        )
    if not any(found.values()):
        raise InputError("Every class is left out, so there is nothing to score.")
    return {name: target or "" for name, target in found.items()}
