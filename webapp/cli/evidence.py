"""Commands on a finished run: score it, set its threshold, write its report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nas_engine.errors import InputError
from webapp.cli.common import Json, assignments, existing, print_json

if TYPE_CHECKING:
    from nas_engine.local.folder import RunFolder
    from nas_engine.study.study import Study
    from nas_engine.study.targets import Target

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
    """Show metrics with intervals: of the validation split, unless told otherwise."""
    from nas_engine.data.options import ImportOptions
    from nas_engine.local.evidence import update_result
    from nas_engine.study.results import results
    from nas_engine.study.targets import External, full_class_map
    from nas_engine.validation import validate
    from webapp.cli.display import show_evidence
    from webapp.cli.scans import read_data

    if (test and data) or ((classes or pairs) and not data):
        raise InputError("Give either --test, or --data with any --map and --set.")
    if bare := [pair for pair in classes or [] if "=" not in pair]:
        raise InputError(f"--map {bare[0]}: write it as THEIRS=OURS.")
    folder, study = opened(run)
    if data:
        manifest = read_data(existing(data), validate(ImportOptions, assignments(pairs)))
        given = {a.strip(): b.strip() for a, b in (pair.split("=", 1) for pair in classes or [])}
        class_map = full_class_map(manifest.classes, study.card.classes, given)
        name = score(study, External(data.resolve().name, data, manifest, class_map))
    else:
        name = score(study, "test" if test else "val")
    update_result(folder, study)
    found = results(study, name)
    return print_json(found.model_dump(mode="json")) if json else show_evidence(found)


@app.command()
def threshold(
    run: Run,
    sensitivity: Annotated[
        float | None, typer.Option(help="To reach on the validation scans, as 0.95.")
    ] = None,
    label: Annotated[str | None, typer.Option("--class", help="The class to find.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the default.")] = False,
) -> None:
    """Set the probability from which the model answers with a class."""
    from nas_engine.local.evidence import update_result
    from nas_engine.study.thresholds import set_threshold

    if reset == (sensitivity is not None):
        raise InputError("Give either --sensitivity or --reset.")
    _, study = opened(run)
    score(study, "val")
    print(set_threshold(study, label, sensitivity).rule)
    update_result(*opened(run))


@app.command()
def report(
    run: Run,
    out: Annotated[Path | None, typer.Option(help="Default: report.html in the run.")] = None,
    images: Annotated[bool, typer.Option("--images", help="Show the worst errors' scans.")] = False,
) -> None:
    """Write all that has been scored as one HTML file. It never opens the test split."""
    from nas_engine.files import write_text
    from nas_engine.report import document

    folder, study = opened(run)
    out = out or folder.path / "report.html"
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file's name, such as report.html.")
    score(study, "val")
    write_text(out, document.report(study, study.scorings(), images))
    print(out)


def opened(run: Path) -> tuple["RunFolder", "Study"]:
    from nas_engine.local.evidence import open_run, study_of
    from webapp.home import open_ledger

    folder = open_run(run)
    return folder, study_of(folder, open_ledger())


def score(study: "Study", target: "Target") -> str:
    """Score the model and those that it is compared with. Gives the scoring's name."""
    from nas_engine.study import scorer
    from nas_engine.study.targets import scoring_name
    from webapp.cli.display import watching

    with watching() as watcher:
        for each in (study, *study.others):
            scorer.score(each, target, watcher.progress)
    return scoring_name(target)
