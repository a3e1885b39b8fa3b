from pathlib import Path
from typing import Any, ClassVar, Self
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.urls import reverse

from nas_engine.serving.region import Used, used_in_words
from webapp.accounts.models import OwnedQuerySet, Role
from webapp.jobs.models import Job
from webapp.results.models import TrainedModel


class Answers(OwnedQuerySet[Any]):
    def visible_to(self, user: Any, role: Role = Role.PREDICT) -> Self:
        """File names may name patients, so the predict-only role sees only its own."""
        own = self._in_projects(user, Role.PREDICT) & models.Q(user=user.pk or 0)
        return self.filter(own | self._in_projects(user, Role.MEMBER))

    def deletable_by(self, user: Any) -> Self:
        """One's own, and for an owner of the project everyone's."""
        return self.filter(models.Q(user=user.pk or 0) | self._in_projects(user, Role.OWNER))


class Batch(Job):
    """Many scans, predicted by a worker. Their files are deleted when it ends."""

    queue = "imports"
    work = "webapp.predictions.work.PredictMany"

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="batches")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    name = models.CharField(max_length=255)
    anyway = models.BooleanField(default=False)  # whether unfamiliar scans get an answer
    key = models.UUIDField(default=uuid4, unique=True)
    # How many scans got each class, and each refused file's `file` and `error`.
    counts = models.JSONField(default=dict)
    refused = models.JSONField(default=list)
    # The `file` and `reason` of each that needed no answer, such as a label sheet.
    skipped = models.JSONField(default=list)

    project_path: ClassVar = f"model__{TrainedModel.project_path}"
    objects = Answers.as_manager()

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "batches"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("batch", args=[self.pk])

    @property
    def folder(self) -> Path:
        return settings.HOME / "uploading" / f"batch-{self.key.hex}"

    @property
    def answered(self) -> int:
        return sum(self.counts.values())


class Prediction(models.Model):
    """The answer for one scan. The scan itself is not kept."""

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="predictions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="predictions")
    file = models.TextField()
    label = models.TextField()
    probabilities = models.JSONField()
    value = models.FloatField(null=True)  # a regression's
    slices = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    # The `mask`, `box` and `slices` that chose its pixels. Null where that was not recorded.
    used = models.JSONField(null=True)
    created = models.DateTimeField(auto_now_add=True)

    project_path: ClassVar = f"model__{TrainedModel.project_path}"
    objects = Answers.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.file}: {self.label}"

    @property
    def used_in_words(self) -> str:
        return used_in_words(self.used or Used())

    @property
    def ranking(self) -> list[tuple[str, float]]:
        return sorted(self.probabilities.items(), key=lambda pair: -pair[1])

    @property
    def probability(self) -> float | None:
        """Of the answer, which a threshold may give to a class that is not the likeliest."""
        return self.probabilities.get(self.label)
