"""Commands that train, with no server or database."""

from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer

from nas_engine.errors import InputError
from webapp.cli import evidence
from webapp.cli.common import Assignments, Data, Device, Json, assignments, existing, print_json

app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The run's folder. Given again, the run resumes.")]
Preset = Annotated[str | None, typer.Option(help="auto (the default), paper-skin or paper-pet.")]
Minutes = Annotated[float | None, typer.Option(help="Wall time, up to the exported model.")]
ImageSize = Annotated[str | None, typer.Option(help="Pixels: 64, or rows and columns as 77x104.")]
Seed = Annotated[int | None, typer.Option(help="Decides every random choice.")]
Test = Annotated[bool, typer.Option("--test", help="Score the chosen model on the test split.")]
Estimate = Annotated[bool, typer.Option("--estimate", help="Only say how long it would take.")]


@app.command()
def search(
    data: Data,
    out: Out,
    preset: Preset = None,
    minutes: Minutes = None,
    trials: Annotated[int | None, typer.Option(help="Search trials, instead of a time.")] = None,
    image_size: ImageSize = None,
    seed: Seed = None,
    pairs: Assignments = None,
    compare: Annotated[bool, typer.Option("--compare", help="Add baselines and controls.")] = False,
    like: Annotated[Path | None, typer.Option(help="Clone the settings of this run.")] = None,
    test: Test = False,
    estimate: Estimate = False,
    device: Device = None,
    json: Json = False,
) -> None:
    """Search for a network and train it. Ctrl-C pauses; the same command resumes."""
    began = monotonic()
    given = _given(minutes=minutes, trials=trials, image_size=image_size, seed=seed)
    overrides = assignments(pairs) | given | ({"compare": True} if compare else {})
    if like:
        from nas_engine.local.folder import RunFolder
        from nas_engine.presets import changed

        original = RunFolder(like).load()
        preset, overrides = preset or original.preset, changed(original.overrides, overrides)
    _run(data, out, preset or "auto", overrides, began, test, estimate, device, json)


@app.command()
def train(
    data: Data,
    model: Annotated[
        str,
        typer.Option(help="start, vgg8, vgg11, vgg16, vgg16-imagenet, caclassnet or timm:NAME."),
    ],
    out: Out,
    preset: Preset = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the training data.")] = None,
    minutes: Minutes = None,
    image_size: ImageSize = None,
    seed: Seed = None,
    pairs: Assignments = None,
    test: Test = False,
    estimate: Estimate = False,
    device: Device = None,
    json: Json = False,
) -> None:
    """Train one fixed network: a baseline, or the preset's starting network."""
    began = monotonic()
    given = _given(
        model=model, final_epochs=epochs, minutes=minutes, image_size=image_size, seed=seed
    )
    _run(
        data, out, preset or "auto", assignments(pairs) | given, began, test, estimate, device, json
    )


@app.command()
def stop(
    out: Annotated[Path, typer.Argument(help="The run's folder.")], json: Json = False
) -> None:
    """End a running or paused run now, and keep its best network as the model."""
    from nas_engine.local.experiment import complete
    from nas_engine.local.folder import Busy, RunFolder
    from webapp.cli.display import messages, watching

    folder = RunFolder(out)
    folder.load()
    try:
        with folder.locked(), watching(folder.stop_request) as watcher:
            if not folder.has_progress():
                raise InputError(f"{out}: no trial has trained yet, so there is nothing to keep.")
            folder.stop_request.touch()
            result = complete(folder, watcher, monotonic())
    except Busy:
        folder.stop_request.touch()
        messages.print(f"The run will now stop and write its model to {folder.model}.")
        return
    _show(result, folder.model, json)


@app.command()
def settings() -> None:
    """List every setting with its range and its value in each preset, as Markdown."""
    from nas_engine.reference import settings_reference

    print(settings_reference(), end="")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _run(
    data: Path,
    out: Path,
    preset: str,
    overrides: dict[str, Any],
    began: float,
    test: bool,
    only_estimate: bool,
    device: str | None,
    json: bool,
) -> None:
    from nas_engine.durations import in_words
    from nas_engine.local.experiment import complete, describe, prepare_once
    from nas_engine.local.folder import RunFolder
    from nas_engine.presets import resolve
    from nas_engine.search.estimate import estimate_seconds
    from webapp.cli.display import messages, watching
    from webapp.cli.scans import read_data, split_import_options

    options, run_overrides = split_import_options(overrides)
    resolve(preset, run_overrides)  # a typo is refused before the data is read
    folder = RunFolder(out)
    folder.check_usable()
    manifest = read_data(existing(data), options)
    if test and not manifest.summary()["splits"]["test"]:
        raise InputError(f"--test: {data} has no test split.")
    record = describe(manifest, preset, run_overrides).model_copy(
        update={"overrides": overrides, "dataset": data.resolve().name}
    )
    seconds = estimate_seconds(record.settings, record.problem)
    basis = "" if record.settings.minutes else " on two CPU cores"
    messages.print(f"This run will take about {in_words(seconds)}{basis}.")
    if only_estimate:
        return print_json({"seconds": seconds}) if json else None
    with folder.locked(), watching(folder.stop_request) as watcher:
        folder.open(record)
        prepare_once(folder, data, manifest, watcher)
        result = complete(folder, watcher, began, device)
    if test or "test" in result:
        from nas_engine.local.evidence import update_result

        _, study = evidence.opened(out)
        if test:
            evidence.score(study, "test")
        result = update_result(folder, study)
    return _show(result, folder.model, json)


def _show(result: dict[str, Any], model: Path, json: bool) -> None:
    from webapp.cli.display import show_result

    return print_json(result) if json else show_result(result, model)
