"""Commands on a finished run: score it, set its threshold, write its report."""

from pathlib import Path
from typing import Annotated

import typer

import nas_engine
from nas_engine import InputError
from webapp.cli.common import Json, assignments, print_json

app = typer.Typer()

Run = Annotated[Path, typer.Argument(help="A finished run's folder.")]


@app.command()
def evaluate(
    run: Run,
    test: Annotated[bool, typer.Option("--test", help="Score the test split, on record.")] = False,
    data: Annotated[Path | None, typer.Option(help="Score another dataset, on record.")] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="THEIRS=OURS", help="For --data. THEIRS= leaves one out."),
    ] = None,
    pairs: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="How to read --data.")
    ] = None,
    json: Json = False,
) -> None:
    """Show metrics with intervals: of the folds or the validation split, unless told otherwise."""
    from nas_engine.api.text import evaluation_lines

    if (test and data) or ((classes or pairs) and not data):
        raise InputError("Give either --test, or --data with any --map and --set.")
    if bare := [pair for pair in classes or [] if "=" not in pair]:
        raise InputError(f"--map {bare[0]}: write it as THEIRS=OURS.")
    given = {a.strip(): b.strip() for a, b in (pair.split("=", 1) for pair in classes or [])}
    opened = nas_engine.open_run(run)
    found = opened.evaluate(data, test=test, classes=given, settings=assignments(pairs))
    if json:
        return print_json(found.model_dump(mode="json"))
    return print(*evaluation_lines(found, "mednas report"), sep="\n")


@app.command()
def scorings(run: Run, json: Json = False) -> None:
    """List every split and dataset that has been scored, with its name and AUC."""
    found = nas_engine.open_run(run).scorings()
    if json:
        return print_json([each.model_dump(mode="json") for each in found])
    return print(found)


@app.command()
def withdraw(
    run: Run,
    name: Annotated[str, typer.Argument(help="The scoring's name, from `mednas scorings`.")],
    reason: Annotated[str, typer.Option(help="Why. The report gives it.")],
) -> None:
    """Take a scoring of another dataset out of the results, on record."""
    (opened := nas_engine.open_run(run)).withdraw(name, reason)
    print(opened.scorings())


@app.command()
def threshold(
    run: Run,
    sensitivity: Annotated[
        float | None, typer.Option(help="To reach on the validation scans, as 0.95.")
    ] = None,
    specificity: Annotated[float | None, typer.Option(help="In place of a sensitivity.")] = None,
    label: Annotated[str | None, typer.Option("--class", help="The class to find.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the default.")] = False,
) -> None:
    """Set the probability from which the model answers with a class."""
    if reset == any(each is not None for each in (sensitivity, specificity, label)):
        raise InputError(
            "Give either --reset, or --class, a --sensitivity or --specificity, or both."
        )
    print(nas_engine.open_run(run).set_threshold(sensitivity, label, specificity=specificity))


@app.command()
def report(
    run: Run,
    out: Annotated[Path | None, typer.Option(help="Default: report.html in the run.")] = None,
    images: Annotated[bool, typer.Option("--images", help="Show the worst errors' scans.")] = False,
) -> None:
    """Write all that has been scored as one HTML file. It never opens the test split."""
    print(nas_engine.open_run(run).report(out, images=images))
