"""Commands that read scans: look at one, check a dataset, predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nas_engine import NOTICE
from nas_engine.errors import InputError
from webapp.cli.common import Assignments, Data, Json, assignments, existing, print_json

if TYPE_CHECKING:
    from nas_engine.data.manifest import Manifest
    from nas_engine.data.options import ImportOptions

app = typer.Typer()
PROBLEMS_SHOWN = 10


@app.command()
def inspect(
    scan: Annotated[Path, typer.Argument(help="A file, or a DICOM series folder.")],
    frame: Annotated[int | None, typer.Option(min=1, help="Of a 4D file, from 1.")] = None,
    json: Json = False,
) -> None:
    """Show what the reader sees in one scan, before resizing or normalising."""
    from nas_engine.data.inspection import inspect_scan

    facts = inspect_scan(existing(scan), frame)
    if json:
        return print_json(facts)
    return print(*(f"{name}: {value}" for name, value in facts.items()), sep="\n")


@app.command()
def check(data: Data, pairs: Assignments = None, json: Json = False) -> None:
    """Show what an import of a dataset would hold, and every problem in it."""
    from nas_engine.data.options import ImportOptions
    from nas_engine.validation import validate

    manifest = read_data(existing(data), validate(ImportOptions, assignments(pairs)), quiet=True)
    summary = manifest.summary()
    if json:
        return print_json(summary | {"problems": manifest.problems})
    groups = (
        f"{summary['groups']:,} patients or lesions" if summary["has_groups"] else "no patient ids"
    )
    print(f"{summary['images']:,} scans, {groups}")
    for name, splits in summary["class_splits"].items():
        print(f"{name}:", ", ".join(f"{count:,} {split}" for split, count in splits.items()))
    return print(*manifest.problems or ["No problems."], sep="\n")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model folder, such as DIR/model.")],
    scans: Annotated[list[Path], typer.Argument(help="Files, or folders or zips of scans.")],
    mask: Annotated[Path | None, typer.Option(help="The scan's mask.")] = None,
    box: Annotated[str | None, typer.Option(help="Left,top,right,bottom in pixels.")] = None,
    slices: Annotated[str | None, typer.Option(help="First-last, counted from 1.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the answers to this file.")] = None,
    heat_map: Annotated[
        Path | None, typer.Option(help="A PNG of where the network looked.")
    ] = None,
    json: Json = False,
) -> None:
    """Give class probabilities for each scan."""
    from nas_engine.data.messages import naming
    from nas_engine.data.reading import holds_many
    from nas_engine.serving.heat_map import explain
    from nas_engine.serving.many import answers_csv, predict_many
    from nas_engine.serving.predictor import Predictor
    from nas_engine.serving.region import Region
    from nas_engine.tables import for_spreadsheets
    from nas_engine.validation import validate

    if (mask or heat_map) and len(scans) > 1:
        raise InputError("--mask and --heat-map belong to one scan. Predict each by itself.")
    predictor, region = Predictor(model), validate(Region, {"box": box, "slices": slices})
    answers = []
    for scan in map(existing, scans):
        with naming(scan.name):
            if not (mask or box or slices or heat_map) and holds_many(scan):
                answers += [
                    a | {"file": f"{scan}/{a['file']}"} for a in predict_many(predictor, scan)
                ]
                continue
        loaded = predictor.recipe.load(scan, mask and existing(mask), **dict(region))
        answers.append({"file": str(scan), **predictor.predict(loaded)})
        if heat_map:
            heat_map.write_bytes(explain(predictor, loaded.images, answers[-1]["label"])[1])
    if csv:
        csv.write_bytes(for_spreadsheets(answers_csv(predictor.card.classes, answers)))
    if json:
        print_json(answers)
    else:
        print(*map(_answer_in_words, answers), predictor.card.rule, NOTICE, sep="\n")
    if refused := [answer for answer in answers if "error" in answer]:
        raise InputError(f"{len(refused):,} got no answer, such as {_answer_in_words(refused[0])}")


def _answer_in_words(answer: dict[str, Any]) -> str:
    if "error" in answer:
        return f"{answer['file']}: {answer['error']}"
    chances = ", ".join(f"{name} {p:.1%}" for name, p in answer["probabilities"].items())
    return "\n  ".join([f"{answer['file']}: {answer['label']} ({chances})", *answer["notes"]])


def split_import_options(values: dict[str, Any]) -> tuple["ImportOptions", dict[str, Any]]:
    """With no import step of its own, the command line takes both kinds through --set."""
    from nas_engine.data.options import ImportOptions
    from nas_engine.validation import validate

    options = {name: values[name] for name in values.keys() & ImportOptions.model_fields.keys()}
    return validate(ImportOptions, options), {k: v for k, v in values.items() if k not in options}


def read_data(data: Path, options: "ImportOptions", quiet: bool = False) -> "Manifest":
    from nas_engine.data.importing import read_dataset
    from webapp.cli.display import messages, watching

    with watching() as watcher:
        manifest = read_dataset(data, options, watcher.progress)
    if not quiet:
        for problem in manifest.problems[:PROBLEMS_SHOWN]:
            messages.print(problem)
        if len(manifest.problems) > PROBLEMS_SHOWN:
            messages.print(f"`mednas check` lists all {len(manifest.problems):,} problems.")
    return manifest
