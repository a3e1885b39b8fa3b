"""Scoring a model on another dataset, with an account of every file in it."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from nas_engine.core.errors import InputError
from nas_engine.core.parallel import in_parallel
from nas_engine.core.progress import Progress
from nas_engine.core.wording import counted, some
from nas_engine.data.manifest import SPLITS, Case
from nas_engine.data.messages import naming
from nas_engine.data.preparing.fitting import lacks, request_for
from nas_engine.data.preparing.framing import Loaded
from nas_engine.data.readers.reading import open_source
from nas_engine.evidence import import_account
from nas_engine.evidence.import_account import LeftOut
from nas_engine.evidence.ledger import key_of
from nas_engine.evidence.overlap import Sketched, overlapping
from nas_engine.evidence.predicting import Scans, predict, save, stored_scans
from nas_engine.evidence.roster import Roster
from nas_engine.evidence.study import Study
from nas_engine.evidence.targets import External
from nas_engine.evidence.units import unit_of
from nas_engine.serving.predictor import Predictor

UNMAPPED, REFUSED = "Left out with their class", "Refused by the model"
OVERLAPPING = "Left out for overlap with the model's own dataset"


def score_external(study: Study, data: External, progress: Progress) -> None:
    manifest, predictor = data.manifest, Predictor(study.model)
    texts = {case.label for case in manifest.cases}
    translated = ((text, predictor.task.translated(text, data.class_map)) for text in texts)
    labels = {text: label for text, label in translated if label is not None}
    mapped = [index for index, case in enumerate(manifest.cases) if case.label in labels]
    refused: list[LeftOut] = []
    sketches: list[Sketched] = []

    def sketched(scans: Scans) -> Scans:
        for index, loaded in scans:
            sketches.append(Sketched.of(manifest.cases[index], loaded.images))
            yield index, loaded

    with closing(_rendered(data, mapped, predictor, refused)) as scans:
        scored = predict(predictor, manifest, sketched(scans), labels, len(mapped), progress)
    if not scored:
        raise InputError(f"The model can read no scan of {data.name}. {_first(refused)}")
    met, shared_ids = overlapping(_own_scans(study), sketches)
    if met.all() or (met.mean() > 0.5 and _has_the_same_files(study, data)):
        raise InputError(
            f"{data.name} is not external: its scans are those of the model's own dataset, or of "
            "the same patients. Score the test split instead."
        )
    kept = [each for each, out in zip(scored, met, strict=True) if not out]
    cases = [manifest.cases[each.index] for each in kept]
    overlap = [each.case.file for each, out in zip(sketches, met, strict=True) if out]
    unmapped = [case.file for case in manifest.cases if case.label not in labels]
    facts = {
        "split": "external",
        "dataset": data.name,
        "ledger_key": key_of(cases),
        "earlier_keys": data.earlier_keys,
        "class_map": data.class_map,
        "files": import_account.file_counts(manifest),
        "findings": import_account.causes(manifest),
        "flow": [
            ("In the dataset", len(manifest.cases)),
            (UNMAPPED, len(unmapped)),
            (REFUSED, len(refused)),
            (OVERLAPPING, len(overlap)),
        ],
        "left_out": [
            *import_account.skipped_scans(manifest),
            *(LeftOut(file=file, reason="its class was left out") for file in unmapped),
            *refused,
            *(LeftOut(file=file, reason="it overlaps the model's own dataset") for file in overlap),
        ],
        "overlap": overlap,
        "cautions": list(_cautions(data, cases, refused, overlap, len(shared_ids))),
    }
    save(study, data.scoring, predictor, manifest, roster_of(data), kept, facts)


def roster_of(data: External) -> Roster:
    return Roster.of(data.manifest, data.manifest.options.shared_columns)


def _own_scans(study: Study) -> list[Sketched]:
    """The test split's too, and those that the run left out: none of them is external."""
    cases = study.manifest.cases
    prepared = {
        index: Sketched.of(cases[index], loaded.images)
        for split in SPLITS
        for index, loaded in stored_scans(study, split)
    }
    return [prepared.get(index) or Sketched(case) for index, case in enumerate(cases)]


def _has_the_same_files(study: Study, data: External) -> bool:
    """Then the scans that match nothing are only those that the model's own import skipped."""
    own, other = study.manifest, data.manifest
    has_all = {case.file for case in own.cases} <= {case.file for case in other.cases}
    return has_all and own.files["total"] == other.files["total"]


def _cautions(
    data: External, scored: list[Case], refused: list[LeftOut], overlap: list[str], shared_ids: int
) -> Iterator[str]:
    unit = unit_of(data.manifest)
    if overlap:
        yield (
            "This dataset overlaps the model's own, so it may not be independent of it. Left out "
            f"for that: {counted(len(overlap), 'scan')} ({some(overlap, 3)})."
        )
    if shared_ids:
        yield (
            f"{shared_ids:,} {unit} ids also occur in the model's own dataset, with no picture in "
            "common. They were scored. If they are the same people, these results are not "
            "external, and may be too high."
        )
    if refused:
        yield f"The model refused {counted(len(refused), 'scan')}, such as {_first(refused)}"
    if skipped := len(import_account.skipped_scans(data.manifest)):
        yield f"These results lack {counted(skipped, 'image file')} that the import skipped."
    if copies := len(scored) - len({case.digest for case in scored}):
        yield f"Exact copies of other scans here were scored like the rest: {copies:,}."


def _first(refused: list[LeftOut]) -> str:
    return f"{refused[0].file}: {refused[0].reason.rstrip('.')}."


def _rendered(
    data: External, indices: list[int], predictor: Predictor, refused: list[LeftOut]
) -> Generator[tuple[int, Loaded], None, None]:
    recipe = predictor.recipe
    with naming(data.name), open_source(data.source) as files:

        def render(index: int) -> Loaded | LeftOut:
            case = data.manifest.cases[index]
            if missing := lacks(case, recipe):
                return LeftOut(file=case.file, reason=f"it has no {missing}")
            try:
                return recipe.render(replace(request_for(files, case, recipe), is_new=True))
            except InputError as error:
                return LeftOut(file=case.file, reason=str(error).removeprefix(f"{case.file}: "))

        with closing(in_parallel(render, indices, recipe.volumes)) as results:
            for index, loaded in zip(indices, results, strict=True):
                if isinstance(loaded, LeftOut):
                    refused.append(loaded)
                else:
                    yield index, loaded
