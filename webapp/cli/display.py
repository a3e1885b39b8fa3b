"""Progress on standard error, and results as text. Users' names are never read as markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from nas_engine import NOTICE
from nas_engine.local.watcher import Watcher
from nas_engine.search.trials import Epoch, Trial, TrialSpec

if TYPE_CHECKING:
    from nas_engine.evaluation.intervals import Estimate
    from nas_engine.study.results import Results

output = Console(markup=False, highlight=False, emoji=False)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class TerminalWatcher(Watcher):
    def __init__(self, stop_request: Path, bar: Progress) -> None:
        super().__init__(stop_request)
        self._bar, self._task = bar, bar.add_task("")

    def stage_begins(self, title: str) -> None:
        messages.print(title)
        self._bar.reset(self._task, description=title)

    def progress(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def trial_begins(self, spec: TrialSpec) -> None:
        self._bar.reset(self._task, total=spec.training.epochs, description=f"Trial {spec.number}")

    def epoch_done(self, epoch: Epoch) -> None:
        self._bar.update(self._task, completed=epoch.number)

    def trial_ends(self, trial: Trial) -> None:
        spec, outcome = trial.spec, trial.outcome
        origin = spec.stage if spec.parent is None else f"{spec.stage} from {spec.parent}"
        result = (
            f"validation loss {outcome.val.loss:.4f}, accuracy {outcome.val.accuracy:.3f}, "
            f"{outcome.parameters:,} parameters"
            if outcome
            else f"failed. {trial.error}"
        )
        messages.print(f"Trial {spec.number} ({', '.join([origin, *spec.changes])}): {result}")


@contextmanager
def watching(stop_request: Path = Path()) -> Iterator[TerminalWatcher]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal
    ) as bar:
        yield TerminalWatcher(stop_request, bar)


def show_result(result: dict[str, Any], model: Path) -> None:
    splits = ["val", "test"] if "test" in result else ["val"]
    scores = [(split, name) for split in splits for name in ("auc", "accuracy")]
    table = Table("network", "parameters", *(" ".join(column) for column in scores), box=None)
    trained = [{"title": "This model", **result}, *result["comparisons"]]
    for row in (row for row in trained if "best" in row):
        values = row["best"] | {f"test_{name}": n for name, n in row.get("test", {}).items()}
        cells = (_figure(values.get("_".join(column))) for column in scores)
        table.add_row(row["title"], f"{row['best']['parameters']:,}", *cells)
    for title, size in result["reference_sizes"].items():
        if not any(row["title"] == title and "best" in row for row in trained):
            table.add_row(title, f"{size['parameters']:,}")
    output.print(table)
    for row in trained:
        if "error" in row:
            print(f"{row['title']} failed. {row['error']}")
        for name, spread in row.get("spread", {}).items():
            accuracy = spread["val_accuracy"]
            print(
                f"{row['title']}, {len(spread['trials'])} {name}: validation accuracy "
                f"{accuracy['mean']:.3f} ± {accuracy['sd']:.3f} (mean ± SD)"
            )
    if scored := result.get("test", {}).get("models_scored"):
        print(f"Models scored on this test split so far: {scored}.")
    print("These scores count images. `mednas evaluate` gives them by patient, with intervals.")
    print(*result["notes"], f"Model: {model} ({result['seconds']:.0f} s). {NOTICE}", sep="\n")


def show_evidence(found: "Results") -> None:
    from nas_engine.report.rendering import METRICS

    unit = "patient" if found.has_patient_ids else "scan"
    print(f"{found.title}: {found.patients:,} {unit}s, {found.images:,} images; 95% intervals")
    levels = found.patient_level, found.image_level
    table = Table("", f"by {unit}", "by image", box=None)
    for name in levels[0].metrics:
        table.add_row(METRICS[name], *(_estimate(level.metrics[name]) for level in levels))
    for pair in zip(levels[0].classes, levels[1].classes, strict=True):
        cells = (_estimate(each.metrics["sensitivity"]) for each in pair)
        table.add_row(f"Sensitivity, {pair[0].name}", *cells)
    output.print(table)
    print(found.decision, *(row.sentence for row in found.comparisons if row.sentence), sep="\n")
    if found.models_scored:
        print(f"Models scored on this data so far: {found.models_scored}.")
    print(
        *(f"! {caution}" for caution in found.cautions), "`mednas report` has the rest.", sep="\n"
    )


def _estimate(each: "Estimate | None") -> str:
    return f"{each.value:.3f} ({each.low:.3f} to {each.high:.3f})" if each else "undefined"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
