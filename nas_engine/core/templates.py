"""Filling in a package's templates, and how they write numbers."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from math import floor, log10
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from nas_engine.core.wording import counted, plural


def round_axis(values: Sequence[float], steps: int = 5) -> tuple[float, float]:
    """The ends of an axis that holds the values in so many equal, round steps."""
    low, high = min(values), max(values)
    unit = 10.0 ** floor(log10((high - low or 1) / steps))
    sizes = (unit * factor for factor in (1, 1.5, 2, 2.5, 3, 4, 5, 10, 15, 20))
    step = next(size for size in sizes if (floor(low / size) + steps) * size >= high)
    return floor(low / step) * step, (floor(low / step) + steps) * step


def render(package: str, template: str, /, **context: Any) -> str:
    return _environment(package).get_template(template).render(context)


def data_url(content: bytes | str, kind: str) -> str:
    content = content.encode() if isinstance(content, str) else content
    return f"data:{kind};base64,{b64encode(content).decode()}"


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "of": counted,
        "plural": plural,
        "number": lambda value: "undefined" if value is None else f"{value:.3f}".replace("-", "−"),
        "round_axis": round_axis,
        "tick": lambda value: f"{float(f'{round(value, 9):.3g}') + 0:g}".replace("-", "−"),
        "markdown": lambda text: re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.split())),
        "data_url": data_url,
    }
    return environment
