"""Who descends from whom, and by which change."""

import re
from collections.abc import Collection
from html import escape
from statistics import quantiles
from typing import Any

from webapp.charts import style, tree
from webapp.charts.nodes import MEASURES, Node, measure_of

UNSCORED: dict[str, dict[str, Any]] = {
    "running": {"symbol": "circle-open-dot", "color": style.ORANGE, "line": {"width": 2}},
    "queued": {"symbol": "circle-open", "color": style.GREY, "line": {"width": 2}},
    "paused": {"symbol": "square-open", "color": style.GREY, "line": {"width": 2}},
    "cancelled": {"symbol": "x-thin-open", "color": style.GREY, "line": {"width": 2}},
    "failed": {"symbol": "x", "color": style.RED},
}
# In pixels, where changes are written out. The page scrolls a chart that needs more than it has.
LETTER, BESIDE_LABEL, ROW, MARGINS = 5.6, 40, 24, 110
MOST_LABELLED = 600
# Where an edge turns, as a share of a column.
ELBOW = 0.1


def figure(
    nodes: list[Node], winners: list[Node], opened: Collection[int] = (), whole: bool = False
) -> style.Figure:
    visible = nodes if whole else tree.shown(nodes, winners, opened)
    places, roomy = tree.lay_out(visible), len(visible) <= MOST_LABELLED
    size, scored = 14 if roomy else 6, [node for node in visible if node.val]
    line = list({n.number: n for winner in winners for n in tree.ancestry(nodes, winner)}.values())
    has_rivals = any(node.parent is None and (node.changes or node.of_fold) for node in visible)
    labelled = [node for node in visible if roomy and (has_rivals or node.parent is not None)]
    labels = _labels(labelled, places)
    # A start's name stands where an edge would lead to it.
    left = -1 if roomy and has_rivals else -0.15
    traces = [
        _edges(visible, places, {"color": style.GREY, "width": 1}) | {"showlegend": False},
        _edges(line, places, {"color": style.ORANGE, "width": 3}) | {"name": "line of the best"},
        labels,
        _markers(scored, places, _by_score(scored) | {"size": size}) | {"showlegend": False},
        _folds(tree.hidden_below(nodes, places), places),
    ]
    for status, marker in UNSCORED.items():
        if alike := [node for node in visible if node.status == status]:
            traces.append(_markers(alike, places, marker | {"size": size}) | {"name": status})
    columns, rows = zip(*places.values() or [(0, 0)], strict=True)
    # A range of our own would undo the user's zoom whenever the tree grows.
    across = {
        "visible": False,
        "autorangeoptions": {"minallowed": left, "maxallowed": max(columns) + 0.3},
    }
    down = {
        "visible": False,
        "autorangeoptions": {"minallowed": -max(rows) - 1, "maxallowed": 1 - min(rows)},
    }
    drawn = style.figure(traces, across, down)
    drawn["layout"]["margin"] |= {"l": 8, "b": 8}
    if roomy:
        column = LETTER * max(map(len, labels["text"]), default=0) + BESIDE_LABEL
        drawn["width"] = column * (max(columns) + 0.3 - left) + MARGINS
        drawn["height"] = ROW * (max(rows) - min(rows) + 2) + 40
    if winners:
        drawn["focus"] = _coordinates([places[winners[0].number]]) | {"trial": winners[0].number}
    # For moving through the tree by keyboard.
    drawn["parents"] = {node.number: node.parent for node in visible if node.parent is not None}
    return drawn | {"shown": len(visible), "trials": len(nodes)}


def _edges(nodes: list[Node], places: tree.Places, line: dict[str, Any]) -> dict[str, Any]:
    points: list[tuple[Any, Any]] = []
    for node in nodes:
        if node.parent is not None:
            (column, row), child = places[node.parent], places[node.number]
            turn = round(column + ELBOW, 2)
            points += [(column, row), (turn, row), (turn, child[1]), child, (None, None)]
    return {**_coordinates(points), "mode": "lines", "line": line, "hoverinfo": "skip"}


def _labels(nodes: list[Node], places: tree.Places) -> dict[str, Any]:
    def short(change: str) -> str:
        change = re.sub(r"^operation of .*: |after |(?<= )conv(?=\d)", "", change)
        return re.sub(r"^hidden state of .*:", "input", change)

    def label(node: Node) -> str:
        first = ", ".join(map(short, node.changes[:2])) + " …" * (len(node.changes) > 2)
        return escape(node.of_fold * (node.parent is None) + (first or node.role.title))

    def place(node: Node) -> tuple[float, float]:
        column, row = places[node.number]
        if node.parent is None:
            return round(column - 0.04, 2), row
        return round(column - 1 + 1.3 * ELBOW, 2), row - 0.08

    return {
        **_coordinates(list(map(place, nodes))),
        "mode": "text",
        "text": list(map(label, nodes)),
        "textposition": ["middle left" if node.parent is None else "top right" for node in nodes],
        "textfont": {"size": 10},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _folds(hidden: dict[int, int], places: tree.Places) -> dict[str, Any]:
    return {
        **_coordinates([(places[number][0], places[number][1] + 0.52) for number in hidden]),
        "mode": "markers+text",
        "marker": {"symbol": "cross", "size": 9, "color": style.BLUE},
        "text": [f"{count:,}" for count in hidden.values()],
        "textposition": "middle left",
        "textfont": {"size": 10, "color": style.BLUE},
        "hovertemplate": "Show the children of trial %{customdata}<extra></extra>",
        "customdata": list(hidden),
        "name": "more descendants",
        "meta": "open",
    }


def _markers(nodes: list[Node], places: tree.Places, marker: dict[str, Any]) -> dict[str, Any]:
    return {
        **_coordinates([places[node.number] for node in nodes]),
        "mode": "markers",
        "marker": marker,
        "hovertext": [node.hover() for node in nodes],
        "hoverinfo": "text",
        "customdata": [node.number for node in nodes],
    }


def _coordinates(points: list[Any]) -> dict[str, list[Any]]:
    return {"x": [x for x, _ in points], "y": [row and -row for _, row in points]}


def _by_score(nodes: list[Node]) -> dict[str, Any]:
    """The better, the darker."""
    measure = measure_of(nodes)
    scores = [round(node.val[measure] or 0, 4) for node in nodes]
    limits = {}
    # A few very poor trials would otherwise leave all the others one colour.
    if len(scores) >= 10:
        low, *_, high = quantiles(scores, n=10)
        ends = (min(scores), high) if measure == "loss" else (low, max(scores))
        limits = dict(zip(("cmin", "cmax"), ends, strict=True))
    title = {"text": f"Validation {MEASURES[measure]}", "side": "right"}
    return {
        "color": scores,
        "colorscale": "Viridis",
        "reversescale": measure != "loss",
        "symbol": ["circle" if node.role.is_candidate else "diamond" for node in nodes],
        "line": {"color": "white", "width": 1},
        "colorbar": {"title": title, "thickness": 10, "lenmode": "pixels", "len": 220},
        **limits,
    }
