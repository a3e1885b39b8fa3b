"""How the API keeps to the caller's projects, and records what leaves the server."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from webapp.accounts.audit import record
from webapp.accounts.models import Action, Project, Role, project_of
from webapp.common.api import TableViewSet
from webapp.common.downloads import TableRenderer


class OwnedViewSet(TableViewSet):
    # The actions that the predict-only role may take.
    for_predictors: tuple[str, ...] = ()
    found: Any = None
    download_note = ""
    # Datasets, perhaps of other projects, whose scans the download holds too.
    also_downloaded: Sequence[Any] = ()

    def get_queryset(self) -> QuerySet:
        role = Role.PREDICT if self.action in self.for_predictors else Role.MEMBER
        return super().get_queryset().visible_to(self.request.user, role)  # type: ignore[attr-defined]

    def get_object(self) -> Any:
        self.found = super().get_object()
        return self.found

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        is_table = isinstance(getattr(response, "accepted_renderer", None), TableRenderer)
        if response.status_code == 200 and (is_table or "Content-Disposition" in response):
            what = request.path.removeprefix("/api/v1/").rstrip("/")
            for within in self._downloaded_from() or [None]:
                record(request.user, Action.DOWNLOAD, what + self.download_note, within)
        return response

    def _downloaded_from(self) -> list[Any]:
        """A list may hold rows of several projects, whose owners should each see that it left."""
        path = getattr(self.get_queryset().model, "project_path", "pk")
        if self.action != "list" or path == "pk":
            return list({row and project_of(row) for row in (self.found, *self.also_downloaded)})
        rows = self.filter_queryset(self.get_queryset())
        return list(Project.objects.filter(pk__in=rows.values(path)))


class OwnedField(serializers.PrimaryKeyRelatedField):
    """An id in a request's body, which may name only what the caller can see."""

    def get_queryset(self) -> QuerySet:
        return super().get_queryset().visible_to(self.context["request"].user)  # type: ignore[union-attr]
