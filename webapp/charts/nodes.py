"""A trial, as much of it as charts and tables need."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from nas_engine.search.stages import STAGES, Stage
from nas_engine.tasks.metrics import Scores

MEASURES = {"auc": "AUC", "loss": "loss", "accuracy": "accuracy"}


@dataclass
class Node:
    number: int
    parent: int | None
    stage: str
    repeat: int
    generation: int
    changes: list[str]
    status: str
    outcome: dict[str, Any] | None
    select_by: str
    fold: int | None = None

    @property
    def role(self) -> Stage:
        return STAGES[self.stage]

    @cached_property
    def val(self) -> dict[str, Any]:
        return self.outcome["val"] if self.outcome else {}

    @cached_property
    def rank(self) -> tuple[float, ...]:
        """Lower is better."""
        return Scores(**self.val).rank(self.select_by)

    @property
    def parameters(self) -> int:
        return (self.outcome or {})["parameters"]

    def summary(self) -> dict[str, Any]:
        """With the keys of a model's summary, for a run that has no model yet."""
        sizes = {name: (self.outcome or {})[name] for name in ("parameters", "multiply_adds")}
        return {"trial": self.number, **sizes, **{f"val_{k}": v for k, v in self.val.items()}}

    @property
    def description(self) -> str:
        if self.changes or not self.role.is_candidate or self.role.is_root:
            return ", ".join(self.changes) or self.role.title
        return "random network" if self.parent is None else "unchanged, trained on"

    @property
    def of_fold(self) -> str:
        return "" if self.fold is None else f"fold {self.fold + 1}: "

    def hover(self) -> str:
        """Plotly reads this as HTML."""
        result = self.status
        if self.outcome:
            scores = (f"{title} {self.val[n]:.3f}" for n, title in MEASURES.items() if self.val[n])
            result = f"{', '.join(scores)}<br>{self.parameters:,} parameters"
        return f"<b>Trial {self.number}</b>: {self.of_fold}{escape(self.description)}<br>{result}"


def comparable(nodes: list[Node]) -> list[Node]:
    """Those with a score on the run's own validation split."""
    return [n for n in nodes if n.val and n.fold is None and not n.role.has_own_split]


def measure_of(nodes: list[Node]) -> str:
    """What selection went by. With one class in validation there is no AUC, and loss decided."""
    first = next(iter(comparable(nodes)), None)
    return first.select_by if first and first.val[first.select_by] is not None else "loss"
