"""Template tags and filters that every page has."""

from base64 import b64encode

from django import template

from nas_engine import NOTICE
from nas_engine.data.options import ImportOptions
from nas_engine.durations import in_words

register = template.Library()
register.filter("duration", in_words)


@register.simple_tag
def research_notice() -> str:
    return NOTICE


@register.filter
def score(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float | int) else "–"


@register.filter
def percent(value: float) -> str:
    return f"{value:.1%}"


@register.filter
def png_url(image: bytes) -> str:
    return f"data:image/png;base64,{b64encode(image).decode()}"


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
