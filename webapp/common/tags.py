"""Template tags and filters that every page has."""

from typing import Any

from django import template

from nas_engine import NOTICE
from nas_engine.core.templates import data_url
from nas_engine.core.wording import in_words
from nas_engine.data.options import ImportOptions

register = template.Library()
register.filter("duration", in_words)


@register.simple_tag
def research_notice() -> str:
    return NOTICE


@register.filter
def score(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float | int) else "–"


@register.filter
def cell(value: object) -> object:
    """A table's value of any kind."""
    if isinstance(value, int):
        return f"{value:,}"
    return value if isinstance(value, str) and value else score(value)


@register.filter
def role_of(project: Any, user: Any) -> str | None:
    return project.role_of(user)


@register.filter
def name_for(run: Any, user: Any) -> str:
    return run.name_for(user) + run.whose


@register.filter
def size(count: int) -> str:
    """In the decimal units that the messages use."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


@register.filter
def signed(value: float) -> str:
    return f"{value:+.4f}".replace("-", "−")


@register.filter
def svg_url(drawing: str) -> str:
    return data_url(drawing, "image/svg+xml")


@register.inclusion_tag("parts/sorter.html", takes_context=True)
def sorter(context: template.Context, name: str, title: str, first: str = "") -> dict[str, Any]:
    """A column's heading. `first` is "-" where the largest should come first."""
    request = context["request"]
    now = request.GET.get("ordering", "")
    order = {name: "ascending", f"-{name}": "descending"}.get(now)
    following = {"ascending": f"-{name}", "descending": name, None: first + name}[order]
    return {"request": request, "title": title, "order": order, "next": following, "right": first}


@register.filter
def percent(value: float) -> str:
    """Rounding must not claim certainty."""
    return ">99.9%" if value > 0.999 else "<0.1%" if value < 0.001 else f"{value:.1%}"


@register.filter
def png_url(image: bytes) -> str:
    return data_url(image, "image/png")


@register.filter
def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes}:{seconds:02}"


@register.filter
def pairs(mapping: dict) -> list:
    """In a template, `.items` would find a user's class that is called "items"."""
    return sorted(mapping.items())


@register.filter
def import_option_title(name: str) -> str:
    return ImportOptions.model_fields[name].title or name


@register.simple_tag(takes_context=True)
def page_url(context: template.Context, key: str, number: int) -> str:
    query = context["request"].GET.copy()
    query[key] = number
    return f"?{query.urlencode()}"


@register.filter
def val(scores: Any, name: str) -> Any:
    """One of a model's validation scores, or of a trial's."""
    return (scores or {}).get(f"val_{name}", (scores or {}).get(name))
