"""The part of a scan to predict on, as a user types it in a form, a request or a command."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, PositiveInt


def _numbers(value: Any) -> Any:
    """From 10,20,30,40 or 12-18. A minus that begins a number stays with it, to be refused."""
    if isinstance(value, str):
        return re.split(r"(?<=\d)\s*(?:[,;:–-]|to|\s)\s*", value.strip("[]() "))
    return value


Pixel = NonNegativeInt


class Region(BaseModel):
    box: Annotated[tuple[Pixel, Pixel, Pixel, Pixel] | None, BeforeValidator(_numbers)] = Field(
        None,
        json_schema_extra={"allowed": "left, top, right and bottom in pixels, as 40,30,200,180"},
    )
    slices: Annotated[tuple[PositiveInt, PositiveInt] | None, BeforeValidator(_numbers)] = Field(
        None, json_schema_extra={"allowed": "the first and last slice, counted from 1, as 12-18"}
    )
