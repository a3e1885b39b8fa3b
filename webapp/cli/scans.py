"""Commands that read scans: look at one, check a dataset, predict."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import nas_engine
from nas_engine import NOTICE, InputError
from nas_engine.api.arguments import existing
from webapp.cli.common import Assignments, Data, Json, assignments, print_json

app = typer.Typer()


@app.command()
def inspect(
    scan: Annotated[Path, typer.Argument(help="A file, or a DICOM series folder.")],
    frame: Annotated[int | None, typer.Option(min=1, help="Of a 4D file, from 1.")] = None,
    json: Json = False,
) -> None:
    """Show what the reader sees in one scan, before resizing or normalising."""
    from nas_engine.data.readers.inspection import inspect_scan

    facts = inspect_scan(existing(scan), frame)
    if json:
        return print_json(facts)
    return print(*(f"{name}: {value}" for name, value in facts.items()), sep="\n")


@app.command()
def check(data: Data, pairs: Assignments = None, json: Json = False) -> None:
    """Show what an import of a dataset would hold, and every problem in it."""
    try:
        summary = nas_engine.check_data(data, settings=assignments(pairs))
    except nas_engine.Question as asked:
        if json:
            print_json({**asked.facts, "question": asked.as_json()})
        raise
    return print_json(summary) if json else print(summary)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model folder, such as DIR/model.")],
    scans: Annotated[list[Path], typer.Argument(help="Files, or folders or zips of scans.")],
    mask: Annotated[Path | None, typer.Option(help="The scan's mask.")] = None,
    box: Annotated[str | None, typer.Option(help="Left,top,right,bottom in pixels.")] = None,
    slices: Annotated[str | None, typer.Option(help="First-last, counted from 1.")] = None,
    structure: Annotated[
        str | None, typer.Option(help="Of an RTSTRUCT or SEG mask, if not the model's own choice.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the answers to this file.")] = None,
    heat_map: Annotated[
        Path | None, typer.Option(help="A PNG of where the network looked.")
    ] = None,
    anyway: Annotated[
        bool, typer.Option("--anyway", help="Also answer for scans unlike the training scans.")
    ] = False,
    json: Json = False,
) -> None:
    """Give the model's answer for each scan."""
    from nas_engine.api.models import Answer, Answers
    from nas_engine.serving.familiarity import Unfamiliar

    if (mask or heat_map) and len(scans) > 1:
        raise InputError("--mask and --heat-map belong to one scan. Predict each by itself.")
    loaded = nas_engine.load_model(model)
    asked: dict[str, Any] = {"box": box, "slices": slices, "structure": structure, "anyway": anyway}
    if mask or heat_map:
        try:
            answer = loaded.predict(scans[0], mask=mask, heat_map=heat_map, **asked)
        except Unfamiliar as refusal:
            answer = Answer(file=str(scans[0]), error=str(refusal))
        answers = Answers([answer])
    else:
        answers = loaded.predict_many(scans if scans[1:] else scans[0], **asked)
    if csv:
        loaded.write_csv(answers, csv)
    for each in answers.skipped:
        print(f"Skipped {each['file']}: {each['reason']}", file=sys.stderr)
    if json:
        print_json(answers)
    else:
        print(*answers, loaded.card.rule, NOTICE, sep="\n")
    if refused := answers.refused:
        raise InputError(f"{len(refused):,} got no answer, such as {refused[0]}")
