"""Scores over the iterations of a search, and over the epochs of one trial."""

from itertools import accumulate, groupby
from typing import Any

from nas_engine.config import Settings
from webapp.charts import style
from webapp.charts.nodes import Node


def by_iteration(nodes: list[Node], measure: str, settings: Settings) -> style.Figure:
    """Every candidate, and the one that selection favoured up to each point."""
    scored = [node for node in nodes if node.val and node.stage != "retrain"]
    first_trials = {node.repeat: node.number for node in reversed(scored)}

    def step(node: Node) -> int:
        return node.number - first_trials[node.repeat] if settings.uses_cells else node.generation

    def better(kept: Node, node: Node) -> Node:
        return min(kept, node, key=lambda each: each.rank(settings.select_by))

    line: list[tuple[int | None, float | None]] = []
    for _, group in groupby(scored, lambda node: node.repeat):
        repeat = list(group)
        leaders = dict(zip(map(step, repeat), accumulate(repeat, better), strict=True))
        line += [*((x, round(node.val[measure], 4)) for x, node in leaders.items()), (None, None)]
    candidates = {
        "name": "each trial",
        "x": [step(node) for node in scored],
        "y": [round(node.val[measure], 4) for node in scored],
        "customdata": [node.number for node in scored],
        "hovertemplate": "Trial %{customdata}: %{y:.3f}<extra></extra>",
        "mode": "markers",
        "marker": {"color": style.BLUE, "opacity": 0.5, "size": 7},
    }
    best = {
        "name": f"best so far, by {settings.select_by}",
        "x": [x for x, _ in line],
        "y": [y for _, y in line],
        "mode": "lines",
        "line": {"color": style.ORANGE, "width": 2.5},
        "hoverinfo": "skip",
    }
    last = max(map(step, scored), default=0)
    xaxis = style.counting_axis("Trial" if settings.uses_cells else "Iteration", last)
    return style.figure([candidates, best], xaxis, style.axis(f"Validation {measure}"))


def losses_by_epoch(epochs: list[dict[str, Any]], trial: str = "") -> style.Figure:
    lines = {"train_loss": ("training", style.GREEN), "val_loss": ("validation", style.BLUE)}
    return _by_epoch(epochs, lines, f"Epoch of {trial.lower()}" if trial else "Epoch", "Loss")


def scores_by_epoch(epochs: list[dict[str, Any]]) -> style.Figure:
    lines = {"val_accuracy": ("accuracy", style.BLUE), "val_auc": ("AUC", style.ORANGE)}
    return _by_epoch(epochs, lines, "Epoch", "Validation score")


def _by_epoch(
    epochs: list[dict[str, Any]], lines: dict[str, tuple[str, str]], x_title: str, y_title: str
) -> style.Figure:
    traces = [
        {
            "name": name,
            "x": [epoch["number"] for epoch in epochs],
            "y": [epoch[column] for epoch in epochs],
            "mode": "lines+markers" if len(epochs) < 30 else "lines",
            "line": {"color": colour},
        }
        for column, (name, colour) in lines.items()
    ]
    return style.figure(traces, style.counting_axis(x_title, len(epochs)), style.axis(y_title))
