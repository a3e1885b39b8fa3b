"""Scores and sizes over a search, and scores over the epochs of one trial."""

from html import escape
from itertools import accumulate, groupby
from typing import Any

from webapp.charts import style
from webapp.charts.nodes import MEASURES, Node, comparable, measure_of


def by_iteration(nodes: list[Node], measure: str, by_trial: bool) -> style.Figure:
    """Every candidate's score or parameters, and those of the one favoured up to each point."""
    is_size = measure == "parameters"
    scored = [node for node in comparable(nodes) if is_size or node.val[measure] is not None]
    first_trials = {node.repeat: node.number for node in reversed(scored)}

    def step(node: Node) -> int:
        return node.number - first_trials[node.repeat] if by_trial else node.generation

    def value(node: Node) -> float:
        return node.parameters if is_size else round(node.val[measure], 4)

    line: list[tuple[int | None, float | None]] = []
    for _, group in groupby(scored, lambda node: node.repeat):
        repeat = list(group)
        leaders = dict(zip(map(step, repeat), accumulate(repeat, _better), strict=True))
        # The line is drawn in steps, so only its corners are sent.
        corners = [next(same) for _, same in groupby(leaders.items(), lambda pair: pair[1].number)]
        line += [*((x, value(node)) for x, node in [*corners, leaders.popitem()]), (None, None)]
    best = _steps(f"best so far, by {MEASURES[measure_of(nodes)]}", line, style.ORANGE)
    dots = _dots(
        scored, list(map(step, scored)), list(map(value, scored)), ",d" if is_size else ".3f"
    )
    last = max(map(step, scored), default=0)
    xaxis = style.counting_axis("Trial" if by_trial else "Iteration", last)
    yaxis = (
        style.axis("Parameters", rangemode="tozero")
        if is_size
        else style.axis(f"Validation {measure}")
    )
    return style.figure([dots, best], xaxis, yaxis)


def against_size(nodes: list[Node]) -> style.Figure:
    """With the Pareto front: the networks that no smaller one beats."""
    measure = measure_of(nodes)
    scored = sorted(comparable(nodes), key=lambda node: (node.parameters, node.rank))
    front = {node.number: node for node in accumulate(scored, _better)}.values()
    points = [(node.parameters, round(node.val[measure], 4)) for node in front]
    scores = [round(node.val[measure], 4) for node in scored]
    traces = [
        _dots(scored, [node.parameters for node in scored], scores, ".3f"),
        _steps("Pareto front", points, style.ORANGE) | {"mode": "lines+markers"},
    ]
    spans_decades = bool(scored) and scored[-1].parameters > 10 * scored[0].parameters
    xaxis = style.axis(
        "Parameters",
        **({"type": "log", "dtick": "D2", "minorloglabels": "complete"} if spans_decades else {}),
    )
    return style.figure(traces, xaxis, style.axis(f"Validation {MEASURES[measure]}"))


def best_by_time(runs: list[tuple[str, list[Node]]], measure: str) -> style.Figure:
    traces = []
    for (name, nodes), colour in zip(runs, style.SERIES, strict=False):
        scored = comparable(nodes)
        minutes = accumulate((node.outcome or {})["seconds"] / 60 for node in scored)
        leaders = (node.val[measure] for node in accumulate(scored, _better))
        line = _steps(escape(_shortened(name)), list(zip(minutes, leaders, strict=True)), colour)
        traces.append(line | {"mode": "lines" if len(scored) > 30 else "lines+markers"})
    yaxis = style.axis(f"Validation {MEASURES[measure]}")
    drawn = style.figure(traces, style.axis("Minutes of training"), yaxis)
    # Each run may take a line of the legend, which must not squeeze the curves.
    return drawn | {"height": 250 + 20 * len(traces)}


def _shortened(name: str) -> str:
    """Runs are told apart by the two ends of their names."""
    return name if len(name) <= 44 else f"{name[:22]}…{name[-21:]}"


def _better(kept: Node, node: Node) -> Node:
    return node if node.rank < kept.rank else kept


def _dots(nodes: list[Node], x: list[Any], y: list[Any], form: str) -> dict[str, Any]:
    return {
        "name": "each trial",
        "x": x,
        "y": y,
        "customdata": [node.number for node in nodes],
        "hovertemplate": f"Trial %{{customdata}}: %{{y:{form}}}<extra></extra>",
        "mode": "markers",
        "marker": {"color": style.BLUE, "opacity": 0.5, "size": 7 if len(nodes) < 500 else 3},
    }


def _steps(name: str, points: list[Any], colour: str) -> dict[str, Any]:
    return {
        "name": name,
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
        "mode": "lines",
        "line": {"color": colour, "width": 2.5, "shape": "hv"},
        "hoverinfo": "skip",
    }


def losses_by_epoch(epochs: list[dict[str, Any]], trial: str = "") -> style.Figure:
    lines = {"train_loss": ("training", style.ORANGE), "val_loss": ("validation", style.BLUE)}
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
