from typing import ClassVar

from django.conf import settings
from django.db import models

from webapp.accounts.models import OwnedQuerySet
from webapp.results.models import TrainedModel


class Prediction(models.Model):
    """The answer for one scan. The scan itself is not kept."""

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="predictions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    file = models.CharField(max_length=255)
    label = models.TextField()
    probabilities = models.JSONField()
    slices = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    created = models.DateTimeField(auto_now_add=True)

    members_path: ClassVar = f"model__{TrainedModel.members_path}"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.file}: {self.label}"

    @property
    def ranking(self) -> list[tuple[str, float]]:
        return sorted(self.probabilities.items(), key=lambda pair: -pair[1])
