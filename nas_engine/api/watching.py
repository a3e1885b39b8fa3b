"""Progress, as suits a terminal, a notebook or a log. Users' names are never read as markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from nas_engine.runs.watcher import Watcher
from nas_engine.search.trials import Epoch, Trial, TrialSpec
from nas_engine.tasks.metrics import Scores

# A notebook's kernel drops output that comes too fast.
REDRAW_SECONDS = 0.5


class Narrator(Watcher):
    """A line for each stage and trial. Subclasses also show how far the present one is."""

    _last_warning = ""

    def begin(self, title: str, total: int | None = None) -> None: ...

    def warn(self, text: str) -> None:
        """Once, though each baseline and control would repeat it."""
        if text != self._last_warning:
            self.say(f"Warning: {text}")
        self._last_warning = text

    def stage_begins(self, title: str) -> None:
        self.say(title)
        self.begin(title)

    def trial_begins(self, spec: TrialSpec) -> None:
        self.begin(f"Trial {spec.number}", spec.training.epochs)

    def trial_ends(self, trial: Trial) -> None:
        spec, outcome = trial.spec, trial.outcome
        origin = spec.stage if spec.parent is None else f"{spec.stage} from {spec.parent}"
        origin = origin if spec.fold is None else f"fold {spec.fold + 1}, {origin}"
        result = (
            f"validation {_scores(outcome.val)}, {outcome.parameters:,} parameters"
            if outcome
            else f"failed. {trial.error}"
        )
        self.say(f"Trial {spec.number} ({', '.join([origin, *spec.changes])}): {result}")


def _scores(val: Scores) -> str:
    if val.accuracy is None:
        return f"mean error {val.loss:.4g}"
    return f"loss {val.loss:.4f}, accuracy {val.accuracy:.3f}"


class TerminalWatcher(Narrator):
    def __init__(self, stop_request: Path | None, bar: Progress) -> None:
        super().__init__(stop_request)
        self._bar, self._task = bar, bar.add_task("")

    def say(self, text: str) -> None:
        self._bar.console.print(text)

    def begin(self, title: str, total: int | None = None) -> None:
        self._bar.reset(self._task, total=total, description=title)

    def progress(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def epoch_done(self, epoch: Epoch) -> None:
        self._bar.update(self._task, completed=epoch.number)


class NotebookWatcher(Narrator):
    """Rewrites one line of standard output: bars need widgets, and standard error shows in red."""

    def __init__(self, stop_request: Path | None) -> None:
        super().__init__(stop_request)
        self._title, self._shown, self._drawn_at = "", "", monotonic()

    def say(self, text: str) -> None:
        self.erase()
        print(text, flush=True)

    def begin(self, title: str, total: int | None = None) -> None:
        self._title = title

    def progress(self, done: int, total: int) -> None:
        self._draw(f"{done:,} of {total:,}")

    def epoch_done(self, epoch: Epoch) -> None:
        self._draw(f"epoch {epoch.number}, validation loss {epoch.val.loss:.4f}")

    def erase(self) -> None:
        if self._shown:
            print(f"\r{' ' * len(self._shown)}\r", end="", flush=True)
        self._shown = ""

    def _draw(self, state: str) -> None:
        if monotonic() - self._drawn_at >= REDRAW_SECONDS:
            self._shown = f"{self._title}: {state}".ljust(len(self._shown))
            self._drawn_at = monotonic()
            print(f"\r{self._shown}", end="", flush=True)


@contextmanager
def watching(quiet: bool, title: str = "", stop_request: Path | None = None) -> Iterator[Watcher]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if quiet:
        yield Watcher(stop_request)
    elif console.is_jupyter:
        notebook = NotebookWatcher(stop_request)
        notebook.begin(title)
        try:
            yield notebook
        finally:
            notebook.erase()
    else:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        hidden = not console.is_terminal
        with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
            terminal = TerminalWatcher(stop_request, bar)
            terminal.begin(title)
            yield terminal
