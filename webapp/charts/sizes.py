"""A network's size beside those of others."""

from html import escape
from math import ceil, floor, log10
from textwrap import wrap
from typing import Any

from webapp.charts import style

# In pixels, and in letters.
ROW, MARGINS, LABEL_WIDTH = 40, 80, 18


def figure(rows: list[dict[str, Any]]) -> style.Figure:
    """`rows` are those of the table of sizes. One that is still being trained has no size yet."""
    counted = [row for row in rows if row.get("parameters")]
    sizes = [row["parameters"] for row in counted]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": sizes,
        "y": list(range(len(counted))),
        "text": list(map(_size_in_words, counted)),
        "textposition": "auto",
        "textangle": 0,
        "constraintext": "none",
        "hoverinfo": "skip",
        "marker": {"color": [style.BLUE if row.get("own") else style.GREY for row in counted]},
    }
    # The shortest bar keeps some length, and the axis ends on whole powers of ten.
    decades = [floor(log10(min(sizes)) - 0.3), ceil(log10(max(sizes)))] if sizes else None
    across = style.axis("Parameters (log scale)", type="log", range=decades, dtick=1)
    down = {
        "tickvals": bars["y"],
        "ticktext": ["<br>".join(map(escape, wrap(row["title"], LABEL_WIDTH))) for row in counted],
        "ticklabelstandoff": 6,
        "autorange": "reversed",
        "automargin": True,
        "fixedrange": True,
    }
    drawn = style.figure([bars], across, down)
    drawn["layout"]["showlegend"] = False
    return drawn | {"height": ROW * len(counted) + MARGINS}


def _size_in_words(row: dict[str, Any]) -> str:
    return f"{row['parameters']:,}" + f"<br>sum of {row['networks']}" * (row["networks"] > 1)
