"""The audit log. Subjects name things by their kind, id and title, and never name a scan."""

from typing import Any

from django_filters import CharFilter, ChoiceFilter, FilterSet

from webapp.accounts.models import Action, Event, project_of
from webapp.common.filters import IdFilter


def record(user: Any, action: Action, subject: str, within: Any = None) -> None:
    """`within` is a project, or any row of one. `user` is None for a command on the server."""
    project = project_of(within) if within else None
    Event.objects.create(
        user=str(user or ""),
        action=action,
        subject=subject,
        project=project,
        project_name=str(project or ""),
    )


class EventFilter(FilterSet):
    action = ChoiceFilter(choices=Action.choices, empty_label="Any")
    user = CharFilter(lookup_expr="iexact")
    project = IdFilter()
