from pathlib import Path
from typing import ClassVar

from django.db import models
from django.urls import reverse

from nas_engine.serving.card import ModelCard
from webapp.accounts.models import OwnedQuerySet
from webapp.jobs.models import Job
from webapp.searches.models import Run


class TrainedModel(Job):
    """A run's model folder. It is a job while it is being exported."""

    queue = "training"
    work = "webapp.results.work.Export"

    run = models.OneToOneField(Run, models.CASCADE, related_name="model")
    classes = models.JSONField(default=list)
    summary = models.JSONField(null=True)

    members_path: ClassVar = f"run__{Run.members_path}"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.run.name

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @property
    def folder(self) -> Path:
        return self.run.folder / "model"

    def card(self) -> ModelCard:
        return ModelCard.load(self.folder)
