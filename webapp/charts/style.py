"""One look for every chart. The colours are Okabe and Ito's, safe for colour blindness."""

from typing import Any

Figure = dict[str, Any]
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#b4bfc9"
SERIES = [BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#000000", "#999999"]


def axis(title: str, **extra: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "gridcolor": "#edf0f3", "zeroline": False, **extra}


def counting_axis(title: str, largest: float) -> dict[str, Any]:
    """Plotly would mark halves between a few whole numbers."""
    return axis(title, **({"dtick": 1} if largest <= 10 else {}))


def figure(traces: list[dict[str, Any]], xaxis: dict[str, Any], yaxis: dict[str, Any]) -> Figure:
    layout: dict[str, Any] = {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "margin": {"l": 56, "r": 12, "t": 30, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#44525f"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": True,
        "hovermode": "closest",
        # A constant revision keeps the user's zoom through live updates.
        "uirevision": "kept",
    }
    if not any(trace["x"] for trace in traces):
        layout |= {"xaxis": {"visible": False}, "yaxis": {"visible": False}, "showlegend": False}
        layout["annotations"] = [{"text": "Nothing to show yet", "showarrow": False}]
    return {"data": traces, "layout": layout}
