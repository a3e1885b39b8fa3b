"""Who descends from whom, a generation to a column."""

from collections import defaultdict
from itertools import groupby
from statistics import quantiles
from typing import Any

from webapp.charts import style
from webapp.charts.nodes import Node

Places = dict[int, tuple[int, float]]
UNSCORED: dict[str, dict[str, Any]] = {
    "running": {"symbol": "circle-open-dot", "color": style.ORANGE, "line": {"width": 2}},
    "queued": {"symbol": "circle-open", "color": style.GREY, "line": {"width": 2}},
    "paused": {"symbol": "square-open", "color": style.GREY, "line": {"width": 2}},
    "cancelled": {"symbol": "x-thin-open", "color": style.GREY, "line": {"width": 2}},
    "failed": {"symbol": "x", "color": style.RED},
}


def figure(nodes: list[Node], best: Node | None, evolved: bool) -> style.Figure:
    places = lay_out(nodes)
    size = 16 if len(nodes) <= 120 else 9 if len(nodes) <= 600 else 5
    traces = [
        _edges(nodes, places, {"color": style.GREY, "width": 1}) | {"showlegend": False},
        _edges(ancestry(nodes, best), places, {"color": style.ORANGE, "width": 3})
        | {"name": "line of the best"},
    ]
    scored = [node for node in nodes if node.val]
    traces.append(
        _markers(scored, places, _by_loss(scored) | {"size": size}) | {"showlegend": False}
    )
    for status, marker in UNSCORED.items():
        if alike := [node for node in nodes if node.status == status]:
            traces.append(_markers(alike, places, marker | {"size": size}) | {"name": status})
    last = max((node.generation for node in nodes), default=0)
    xaxis = style.counting_axis("Generation" if evolved else "Iteration", last)
    drawn = style.figure(traces, xaxis, {"visible": False})
    drawn["layout"]["margin"]["l"] = 12
    return drawn


def lay_out(nodes: list[Node]) -> Places:
    """Each repeat gets a band. In a column, children stand in their parents' order."""
    places: Places = {}
    top = 0.0
    for _, repeat in groupby(nodes, lambda node: node.repeat):
        columns: dict[int, list[Node]] = defaultdict(list)
        for node in repeat:
            columns[node.generation].append(node)
        height = max(map(len, columns.values()))
        for generation, column in sorted(columns.items()):
            column.sort(key=lambda node: 0 if node.parent is None else -places[node.parent][1])
            for row, node in enumerate(column):
                places[node.number] = (
                    generation,
                    round(top - height * (row + 0.5) / len(column), 2),
                )
        top -= height * 1.15
    return places


def ancestry(nodes: list[Node], node: Node | None) -> list[Node]:
    line = []
    while node:
        line.append(node)
        node = None if node.parent is None else nodes[node.parent]
    return line


def _edges(nodes: list[Node], places: Places, line: dict[str, Any]) -> dict[str, Any]:
    points: list[tuple[Any, Any]] = []
    for node in nodes:
        if node.parent is not None:
            (first, row), child = places[node.parent], places[node.number]
            # An edge that skips columns runs between the rows, or it would seem to join strangers.
            lane = [(x, row + 0.3) for x in (first + 0.5, child[0] - 0.5) if child[0] > first + 1]
            points += [(first, row), *lane, child, (None, None)]
    return {**_coordinates(points), "mode": "lines", "line": line, "hoverinfo": "skip"}


def _markers(nodes: list[Node], places: Places, marker: dict[str, Any]) -> dict[str, Any]:
    return {
        **_coordinates([places[node.number] for node in nodes]),
        "mode": "markers",
        "marker": marker,
        "hovertext": [node.hover() for node in nodes],
        "hoverinfo": "text",
        "customdata": [node.number for node in nodes],
    }


def _coordinates(points: list[Any]) -> dict[str, list[Any]]:
    return {"x": [x for x, _ in points], "y": [y for _, y in points]}


def _by_loss(nodes: list[Node]) -> dict[str, Any]:
    losses = [round(node.val["loss"], 4) for node in nodes]
    # A few very poor trials would otherwise leave all the others one colour.
    limits = {"cmin": min(losses), "cmax": quantiles(losses, n=10)[-1]} if len(losses) >= 10 else {}
    return {
        "color": losses,
        "colorscale": "Viridis",
        "symbol": ["circle" if node.stage in ("start", "search") else "diamond" for node in nodes],
        "line": {"color": "white", "width": 1},
        "colorbar": {"title": {"text": "Validation loss", "side": "right"}, "thickness": 10},
        **limits,
    }
