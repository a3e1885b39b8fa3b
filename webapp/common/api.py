"""What the API's views share."""

import json
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from rest_framework import serializers
from rest_framework.renderers import BaseRenderer
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from webapp.common.downloads import TableRenderer
from webapp.common.nesting import shallow


class TableViewSet(ReadOnlyModelViewSet):
    lookup_value_converter = "int"
    # The actions that give rows, and so take `?format=csv`.
    tables: tuple[str, ...] = ("list",)

    def get_renderers(self) -> list[BaseRenderer]:
        as_table = [TableRenderer()] if getattr(self, "action", None) in self.tables else []
        return [*super().get_renderers(), *as_table]

    def paginate_queryset(self, queryset: Any) -> Any:
        """A spreadsheet takes every row."""
        is_csv = isinstance(self.request.accepted_renderer, TableRenderer)
        return None if is_csv else super().paginate_queryset(queryset)

    def filter_queryset(self, queryset: QuerySet) -> QuerySet:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    def listed(self, rows: Any, serializer_class: type[serializers.Serializer]) -> Response:
        page = self.paginate_queryset(rows)
        data = serializer_class(rows if page is None else page, many=True).data
        return Response(data) if page is None else self.get_paginated_response(data)

    def given(self, serializer_class: type[serializers.Serializer]) -> dict[str, Any]:
        """The request's body, validated."""
        return self._valid(serializer_class, self.request.data)

    def asked(self, serializer_class: type[serializers.Serializer]) -> dict[str, Any]:
        """The request's query, validated."""
        return self._valid(serializer_class, self.request.query_params)

    def _valid(self, serializer_class: type[serializers.Serializer], data: Any) -> dict[str, Any]:
        serializer = serializer_class(data=data, context={"request": self.request})
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class StrictSerializer(serializers.Serializer):
    """Refuses unknown and repeated keys, which DRF would drop without a word."""

    def to_internal_value(self, data: Any) -> Any:
        """In a form, JSON comes as text, which has not been through the parser."""
        for name, field in self.fields.items():
            if isinstance(field, serializers.JSONField) and isinstance(data, QueryDict):
                with suppress(ValueError, TypeError):  # the field itself reports these
                    shallow(partial(json.loads, data.get(name, "")))
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name in self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError({name: f"Not one of: {', '.join(self.fields)}."})
        for name, values in getattr(self.initial_data, "lists", list)():
            if len(values) > 1 and not isinstance(self.fields[name], serializers.ListField):
                raise serializers.ValidationError(
                    {name: "Give one. Zip files that belong together."}
                )
        return attrs
