"""What people do with runs: start, pause, resume, stop, cancel."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

from django.db import transaction

from nas_engine.core.errors import InputError
from nas_engine.core.validation import SettingError, validate
from nas_engine.data.options import Preprocessing
from nas_engine.data.preparing.fitting import images_per_scan
from nas_engine.runs.life import AFTERWARDS
from nas_engine.search import estimate
from nas_engine.search.planning import first_network
from nas_engine.search.problem import Problem, Space
from nas_engine.search.strategies import check_settings, settle_on
from nas_engine.settings.config import Settings
from nas_engine.settings.presets import changed, resolve
from nas_engine.spaces.baselines import title
from webapp.datasets import previews
from webapp.datasets.models import Dataset, DatasetVersion, load_manifest
from webapp.datasets.services import ready_version
from webapp.jobs.models import ACTIVE, UNFINISHED, Status
from webapp.jobs.queueing import enqueue
from webapp.jobs.storage import require_room, tidy_after_commit
from webapp.searches.models import Preparation, Run, Trial
from webapp.searches.names import DATASET
from webapp.searches.progression import ServerRun, advance, begin, locked

SPEED_SAMPLE = 30


def settings_for(version: DatasetVersion, preset: str, overrides: Mapping[str, Any]) -> Settings:
    """The settings as they would run on this dataset, or a refusal."""
    return settle_on(resolve(preset, overrides), version.manifest())


def estimate_seconds(version: DatasetVersion, settings: Settings) -> float:
    """At the speed of this server's latest trials in the same space, if it has run any."""
    slices = images_per_scan(version.manifest(), settings)
    problem = Problem.of(version.summary or {}, settings, slices)
    kind = first_network(Space(settings, problem)).kind
    latest = Trial.objects.filter(status=Status.DONE, spec__architecture__kind=kind).order_by("-pk")
    speed = estimate.measured_speed(trial.as_value() for trial in latest[:SPEED_SAMPLE])
    return estimate.estimate_seconds(settings, problem, speed)


def preview(version: DatasetVersion, settings: Settings) -> list[tuple[str, bytes]]:
    """A caption and a PNG for a few training images, as the network would get them."""
    choices = Preprocessing(
        **{name: getattr(settings, name) for name in Preprocessing.model_fields}
    )
    return _preview(version.dataset.source, version.manifest_path, choices)


@lru_cache(maxsize=16)
def _preview(source: Path, manifest: Path, choices: Preprocessing) -> list[tuple[str, bytes]]:
    """Each visit to a dataset's page, and each change in the form, would decode the scans again."""
    return previews.preview(source, load_manifest(manifest), choices)


def start_run(
    user: Any,
    dataset: Dataset,
    preset: str,
    overrides: Mapping[str, Any],
    name: str = "",
    version: int | None = None,
) -> Run:
    return _start(user, ready_version(dataset, version), preset, overrides, name)


def clone_run(
    user: Any, run: Run, changes: Mapping[str, Any], name: str = "", version: int | None = None
) -> Run:
    """On the same version of its dataset, unless another is named."""
    chosen = ready_version(run.version.dataset, version or run.version.number)
    if run.origin and chosen != run.version:
        raise InputError("This network was found on its own version, and may not fit another.")
    return _start(user, chosen, run.preset, changed(run.overrides, changes), name, run.origin)


def train_fully(user: Any, trial: Trial) -> Run:
    """A run that trains this one network anew, with its recipe, for as long as a finalist."""
    run, settings = trial.run, trial.run.settings
    if settings.model and not run.origin:
        raise InputError("This network has been trained fully. Clone its run to train it again.")
    overrides = changed(run.overrides, {"minutes": None, "trials": None}) | {
        **{"model": "start", "repeats": 1, "retrains": 0, "compare": False},
        **{"folds": None, "fold_column": None, "fold_repeats": 1},  # all its patients chose it
        "final_epochs": settings.final_epochs or Settings().final_epochs,
        "flips": (run.trials.last() or trial).as_value().spec.flips(settings),
        **trial.as_value().spec.changed_settings(),
    }
    name = _unused(f"{trial} of {run.name_pattern}", run.version)
    return _start(user, run.version, run.preset, overrides, name, trial)


def describe(run: Run, **words: str) -> None:
    """Its `name` or `comment`. No other column is written, since workers write them."""
    if "name" in words:
        run.name = words.pop("name")
        words["name_pattern"] = run.name_pattern
    Run.objects.filter(pk=run.pk).update(**words)


@transaction.atomic
def pause(run: Run) -> None:
    _require(locked(run), ACTIVE, "paused")
    _move(run, ACTIVE, Status.PAUSED)


@transaction.atomic
def resume(run: Run) -> None:
    _require(locked(run), [Status.PAUSED], "resumed")
    _move(run, [Status.PAUSED], Status.QUEUED)
    for model in (Preparation, Trial):
        for job in model.objects.filter(run=run, status=Status.QUEUED):
            enqueue(job)
    advance(run)


@transaction.atomic
def stop(run: Run) -> None:
    """End the search and keep the best network. A trial under way ends at its next step."""
    _require(locked(run), UNFINISHED, "stopped")
    if not (run.workspace.holds_training() or run.trials.filter(status=Status.RUNNING).exists()):
        raise InputError("No trial has trained yet, so there is nothing to keep. Cancel instead.")
    Run.objects.filter(pk=run.pk).update(stopping=True, stopped=True, status=Status.RUNNING)
    waiting = run.trials.filter(status__in=[Status.QUEUED, Status.PAUSED])
    # One that was interrupted has a checkpoint, which is worth keeping.
    waiting.filter(attempt=0).update(status=Status.CANCELLED)
    for trial in waiting:
        enqueue(trial)
    waiting.update(status=Status.QUEUED)
    advance(run)


@transaction.atomic
def cancel(run: Run) -> None:
    _require(locked(run), UNFINISHED, "cancelled")
    _move(run, UNFINISHED, Status.CANCELLED)
    tidy_after_commit(run.workspace.clear)


@transaction.atomic
def add_comparisons(run: Run, values: Mapping[str, Any] | None = None) -> None:
    """Give a finished search the baselines and controls that it lacks."""
    run, values = locked(run), {**(values or {}), "compare": True}
    if not run.done or run.settings.model or run.compared_with:
        raise InputError("Baselines and controls can be added only to a search that has finished.")
    for name in values.keys() - AFTERWARDS:
        raise SettingError(name, f"only {', '.join(AFTERWARDS[1:])} can be given now.")
    require_room()
    run.settings = validate(Settings, run.settings.model_dump(mode="json") | values)
    check_settings(run.settings)
    run.values, run.overrides = run.settings.model_dump(mode="json"), run.overrides | values
    run.stopping = False
    run.save(update_fields=["values", "overrides", "stopping"])
    ServerRun(run).advance()


CONTROLS: dict[str, Callable[[Run], None]] = {
    "pause": pause,
    "resume": resume,
    "stop": stop,
    "cancel": cancel,
    "compare": add_comparisons,
}


def _start(
    user: Any,
    version: DatasetVersion,
    preset: str,
    overrides: Mapping[str, Any],
    name: str,
    origin: Trial | None = None,
) -> Run:
    require_room()
    settings = settings_for(version, preset, overrides)
    what = title(settings.model) if settings.model else preset
    run = Run(user=user, version=version, preset=preset, origin=origin)
    run.name = name or _unused(f"{DATASET}, {what}", version)
    run.overrides = dict(overrides)
    return begin(run, settings)


def _unused(pattern: str, version: DatasetVersion) -> str:
    """With "(2)" or the like added, if another run on that dataset has this name."""
    others = Run.objects.filter(version__dataset=version.dataset_id)
    taken = set(others.values_list("name_pattern", flat=True))
    names = chain([pattern], (f"{pattern} ({number})" for number in count(2)))
    return next(name for name in names if name not in taken)


def _require(run: Run, statuses: Any, verb: str) -> None:
    if run.status not in statuses:
        raise InputError(f"This run is {run.status}, so it cannot be {verb}.")
    if run.trials_over:
        raise InputError(f"This run is saving its model, so it cannot be {verb}.")


def _move(run: Run, statuses: Any, status: Status) -> None:
    """A worker notices at its next heartbeat that its job is no longer running."""
    Run.objects.filter(pk=run.pk).update(status=status)
    for model in (Preparation, Trial):
        model.objects.filter(run=run, status__in=statuses).update(status=status)
