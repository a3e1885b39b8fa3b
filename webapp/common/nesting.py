"""Refusing JSON that is nested so deeply that reading, checking or storing it would overflow."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MOST_LEVELS = 32
TOO_DEEP = f"The JSON is nested more than {MOST_LEVELS} deep, which is the limit."


class ShallowJSONParser(JSONParser):
    def parse(self, stream: Any, media_type: Any = None, parser_context: Any = None) -> Any:
        return shallow(partial(super().parse, stream, media_type, parser_context))


def shallow(load: Callable[[], Any]) -> Any:
    """The JSON value that `load` gives."""
    try:
        value = load()
    except RecursionError:
        raise ParseError(TOO_DEEP) from None
    level = [value]
    for _ in range(MOST_LEVELS):
        level = [inner for each in level for inner in _inside(each)]
    if any(isinstance(each, dict | list) for each in level):
        raise ParseError(TOO_DEEP)
    return value


def _inside(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
