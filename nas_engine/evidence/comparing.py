"""The model beside its baselines and controls, on the same patients."""

from collections.abc import Iterator

from nas_engine.core.values import Value
from nas_engine.core.wording import counted
from nas_engine.evidence.judging import (
    Headline,
    Judged,
    Verdict,
    gap_in_words,
    judged,
    verdict_in_words,
)
from nas_engine.evidence.study import Study
from nas_engine.search.winners import of_search
from nas_engine.serving.card import GRAPH
from nas_engine.spaces.baselines import reference_sizes, size_table
from nas_engine.spaces.values import Shape
from nas_engine.tasks.intervals import Estimate
from nas_engine.tasks.metrics import in_sentence

FEW_EPOCHS = 10


class Effort(Value):
    """How much training a model had, without which a comparison with it means little."""

    # Of the served network, with those of the networks whose weights it inherited.
    epochs: int
    # Of all its work, any search included.
    seconds: float
    pretrained: bool
    # The networks that its search trained. None for a fixed network.
    candidates: int | None

    @classmethod
    def of(cls, study: Study, member: int = 0) -> "Effort":
        history = study.trials
        trial = served = history[study.card.members[member].trial]
        epochs = trial.result.epochs
        while trial.spec.inherits and trial.spec.parent is not None:
            trial = history[trial.spec.parent]
            epochs += trial.result.kept_epoch
        tried = sum(t.spec.role.is_candidate and t.status == "done" for t in of_search(history))
        return cls(
            epochs=epochs,
            seconds=round(study.seconds, 1),
            pretrained=bool(served.spec.architecture.published_weights),
            candidates=None if study.settings.model else tried,
        )

    @property
    def start(self) -> str:
        return f"{'published' if self.pretrained else 'random'} weights"

    @property
    def in_words(self) -> str:
        time = f"{self.seconds:.0f} s" if self.seconds < 90 else f"{self.seconds / 60:,.1f} minutes"
        if self.candidates:
            time += f" with a search of {counted(self.candidates, 'candidate')}"
        return f"{counted(self.epochs, 'epoch')} from {self.start} ({time})"


class Compared(Headline):
    """A network that was not trained, or not scored here, has only its size."""

    title: str
    parameters: int
    multiply_adds: int
    training: Effort | None = None
    file_bytes: int | None = None
    latency_ms: float | None = None
    # In the task's first metric: this model's less that network's.
    difference: Estimate | None = None
    verdict: Verdict | None = None
    sentence: str | None = None


def compare(study: Study, name: str) -> Iterator[Compared]:
    own, card, scored = _row("This model", study, name), study.card, scored_alike(study, name)
    rows = [own]
    for other in study.others:
        row = _row(other.title, other, name)
        is_paired = any(other is each for each in scored)
        rows.append(
            _paired(own, row, judged(study, name), judged(other, name)) if is_paired else row
        )
    recipe = card.preprocessing
    input = Shape(recipe.channels, recipe.height, recipe.width)
    references = reference_sizes(input, len(card.classes), study.settings)
    for cells in size_table({row.title: dict(row) for row in rows}, references):
        yield Compared(**{key: cells[key] for key in cells.keys() & Compared.model_fields})


def scored_alike(study: Study, name: str) -> list[Study]:
    """The baselines and controls that have been scored on the very same scans."""
    files = study.scoring(name).record.roster.files
    scored = (other for other in study.others if other.folder(name).exists())
    return [other for other in scored if other.scoring(name).record.roster.files == files]


def _row(title: str, study: Study, name: str) -> Compared:
    sizes = study.card.summary()
    scoring = study.scoring(name) if study.folder(name).exists() else None
    return Compared(
        title=title,
        parameters=sizes["parameters"],
        multiply_adds=sizes["multiply_adds"],
        training=Effort.of(study),
        file_bytes=(study.model / GRAPH).stat().st_size,
        latency_ms=scoring.record.latency_ms if scoring else None,
        **(judged(study, name).headline if scoring else {}),
    )


def _paired(own: Compared, other: Compared, ours: Judged, theirs: Judged) -> Compared:
    if not (own.training and other.training and (outcome := ours.against(theirs))):
        return other
    gap, verdict = outcome
    sentence = (
        f"{verdict_in_words('this model', verdict)} “{other.title}”, trained for "
        f"{other.training.in_words}: its {in_sentence(ours.metric)} differs by "
        f"{gap_in_words(gap)}. This model had {own.training.in_words}."
    )
    if verdict != "worse" and other.training.epochs < min(FEW_EPOCHS, own.training.epochs):
        sentence += f" So short a training may not show what “{other.title}” can do."
    return other.model_copy(update={"difference": gap, "verdict": verdict, "sentence": sentence})
