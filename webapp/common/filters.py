"""Filters for the API's lists."""

from typing import Any

from django import forms
from django_filters import FilterSet, NumberFilter


class IdFilter(NumberFilter):
    """A plain number, so that no reply tells whether someone else's row has that id."""

    field_class = forms.IntegerField

    def __init__(self, field_name: str | None = None, **options: Any) -> None:
        super().__init__(field_name, min_value=0, max_value=2**31 - 1, **options)


def filters(name: str, **fields: Any) -> type[FilterSet]:
    return type(name, (FilterSet,), fields)
