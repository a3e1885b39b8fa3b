"""A trial, as much of it as charts and tables need."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from nas_engine.search.trials import Scores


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

    @cached_property
    def val(self) -> dict[str, Any]:
        return self.outcome["val"] if self.outcome else {}

    def rank(self, select_by: str) -> tuple[float, ...]:
        return Scores(**self.val).rank(select_by)

    def summary(self) -> dict[str, Any]:
        """With the keys of a model's summary, for a run that has no model yet."""
        sizes = {name: (self.outcome or {})[name] for name in ("parameters", "multiply_adds")}
        return {"trial": self.number, **sizes, **{f"val_{k}": v for k, v in self.val.items()}}

    @property
    def description(self) -> str:
        stages = {
            "start": "starting network",
            "search": "random network" if self.parent is None else "unchanged, trained on",
            "final": "final training",
            "retrain": "retrained on another split",
            "fixed": "fixed network",
        }
        return ", ".join(self.changes) or stages[self.stage]

    def hover(self) -> str:
        """Plotly reads this as HTML."""
        result = self.status
        if self.outcome:
            result = (
                f"loss {self.val['loss']:.3f}, accuracy {self.val['accuracy']:.3f}<br>"
                f"{self.outcome['parameters']:,} parameters"
            )
        return f"<b>Trial {self.number}</b>: {escape(self.description)}<br>{result}"
