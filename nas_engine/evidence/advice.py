"""Whether a dataset is too small for one test split to say anything."""

from collections import defaultdict

from nas_engine.core.wording import counted
from nas_engine.data.manifest import Manifest
from nas_engine.evidence.units import unit_of
from nas_engine.tasks.metrics import FEW_IN_A_CLASS

USUAL_FOLDS = 5


def why_folds(manifest: Manifest) -> str | None:
    """The reason to cross-validate, if there is one and the dataset allows it."""
    task, unit = manifest.task, unit_of(manifest)
    tested: dict[str, set[int]] = defaultdict(set)
    others: dict[str, set[int]] = defaultdict(set)
    for case, patient in zip(manifest.cases, manifest.group_numbers(), strict=True):
        for name in task.names_in(case.label):
            (tested if case.split == "test" else others)[name].add(patient)
    rarest = min(task.names, key=lambda name: len(tested[name]))
    if len(tested[rarest]) >= FEW_IN_A_CLASS or min(map(len, others.values())) < USUAL_FOLDS:
        return None
    which = f" of “{rarest}”" if task.link != "identity" else ""
    return (
        f"The test split has {counted(len(tested[rarest]), unit)}{which}, too few for a firm "
        f"score. With {USUAL_FOLDS} folds, every {unit}"
        f"{' outside it' * manifest.test_is_given} is scored by a model that never saw them."
    )
