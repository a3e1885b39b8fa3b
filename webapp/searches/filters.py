"""Finding and ordering runs and trials, alike on the pages and in the API."""

from typing import Any

import django_filters as filters
from django.db.models import F, FloatField, Q, QuerySet, TextField, Value
from django.db.models.fields.json import KeyTextTransform, KeyTransform
from django.db.models.functions import Cast, Lower, NullIf, Replace

from nas_engine.settings.presets import PRESETS
from webapp.common.filters import IdFilter
from webapp.jobs.models import Status
from webapp.searches.names import DATASET

RUN_NAME = Replace(
    "name_pattern", Value(DATASET), F("version__dataset__name"), output_field=TextField()
)


def number_at(column: str, *keys: str) -> Cast:
    """A number inside a JSON column. Django's `KT` would take a join in `column` for a key."""
    inner: Any = F(column)
    for key in keys[:-1]:
        inner = KeyTransform(key, inner)
    # SQLite reads JSON's null as that word.
    text = NullIf(KeyTextTransform(keys[-1], inner), Value("null"), output_field=TextField())
    return Cast(text, FloatField())


class Ordering(filters.ChoiceFilter):
    """By a name, or with a minus first for descending. Rows without a value come last."""

    def __init__(self, **columns: Any) -> None:
        self.columns = columns
        super().__init__(choices=[(sign + name,) * 2 for name in columns for sign in ("", "-")])

    def filter(self, rows: QuerySet, value: str) -> QuerySet:
        if not value:
            return rows
        column = self.columns[value.lstrip("-")]
        return rows.order_by(
            (column.desc if value[0] == "-" else column.asc)(nulls_last=True), "pk"
        )


class RunFilter(filters.FilterSet):
    search = filters.CharFilter(method="containing", help_text="In the name, comment or dataset.")
    status = filters.ChoiceFilter(choices=Status.choices, empty_label="Any")
    preset = filters.ChoiceFilter(choices=[(name, name) for name in PRESETS], empty_label="Any")
    dataset = IdFilter("version__dataset")
    project = IdFilter("version__dataset__project")
    ordering = Ordering(
        name=Lower(RUN_NAME),
        created=F("created"),
        seconds=F("seconds"),
        status=F("status"),
        val_auc=number_at("model__summary", "val_auc"),
        parameters=number_at("model__summary", "parameters"),
    )

    def containing(self, runs: QuerySet, name: str, text: str) -> QuerySet:
        runs = runs.alias(full_name=RUN_NAME)
        for word in text.split()[:10]:
            columns = ("full_name", "comment", "version__dataset__name")
            runs = runs.filter(
                Q(*((f"{each}__icontains", word) for each in columns), _connector="OR")
            )
        return runs


class TrialFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Status.choices)
    stage = filters.CharFilter()
    repeat = IdFilter()
    parent = IdFilter("parent__number")
    ordering = Ordering(
        number=F("number"),
        parameters=number_at("outcome", "parameters"),
        **{
            f"val_{name}": number_at("outcome", "val", name) for name in ("auc", "loss", "accuracy")
        },
    )
