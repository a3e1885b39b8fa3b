from typing import Any, ClassVar, Self, TypeVar

from django.conf import settings
from django.db import models

Row = TypeVar("Row", bound=models.Model)


class OwnedQuerySet(models.QuerySet[Row]):
    """Every page and API route finds its rows through `visible_to`."""

    def visible_to(self, user: Any) -> Self:
        return self.filter(**{self.model.members_path: user.pk or 0})  # type: ignore[attr-defined]


class Project(models.Model):
    name = models.CharField(max_length=200)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="projects")
    # Set on the project that a person's work goes to when they name none.
    personal_to = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="own_project"
    )

    members_path: ClassVar = "members"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name
