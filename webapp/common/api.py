"""What the API's views share."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler
from rest_framework.viewsets import ReadOnlyModelViewSet

from nas_engine.errors import InputError
from nas_engine.validation import SettingError


class OwnedViewSet(ReadOnlyModelViewSet):
    """Lists and finds only what is in the caller's projects."""

    lookup_value_converter = "int"

    def get_queryset(self) -> QuerySet:
        return super().get_queryset().visible_to(self.request.user)  # type: ignore[attr-defined]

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


class OwnedField(serializers.PrimaryKeyRelatedField):
    """An id in a request's body, which may name only what the caller can see."""

    def get_queryset(self) -> QuerySet:
        return super().get_queryset().visible_to(self.context["request"].user)  # type: ignore[union-attr]


class StrictSerializer(serializers.Serializer):
    """Refuses unknown and repeated keys, which DRF would drop without a word."""

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for name in self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError({name: f"Not one of: {', '.join(self.fields)}."})
        for name, values in getattr(self.initial_data, "lists", list)():
            if len(values) > 1 and not isinstance(self.fields[name], serializers.ListField):
                raise serializers.ValidationError(
                    {name: "Give one. Zip files that belong together."}
                )
        return attrs


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        setting = {"setting": error.name} if isinstance(error, SettingError) else {}
        return Response({"detail": str(error), **setting}, status=400)
    return exception_handler(error, context)
