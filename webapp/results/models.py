from pathlib import Path
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from nas_engine.evidence.study import SCORINGS
from nas_engine.serving.card import ModelCard
from webapp.accounts.models import OwnedQuerySet, Project, Role, project_ids
from webapp.datasets.models import DatasetVersion
from webapp.jobs.models import Job
from webapp.searches.models import Run


class TrainedModel(Job):
    """A run's model folder. It is a job while it is being exported."""

    queue = "training"
    work = "webapp.results.work.Export"
    user_path = "run__user"

    run = models.OneToOneField(Run, models.CASCADE, related_name="model")
    classes = models.JSONField(default=list)
    summary = models.JSONField(null=True)

    project_path: ClassVar = f"run__{Run.project_path}"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.run.shared_name

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @property
    def folder(self) -> Path:
        return self.run.folder / "model"

    @property
    def project(self) -> Project:
        return self.run.version.dataset.project

    def card(self) -> ModelCard:
        return ModelCard.load(self.folder)


class Evaluations(OwnedQuerySet["Evaluation"]):
    def visible_to(self, user: Any, role: Role = Role.MEMBER) -> Self:
        """One on another dataset shows that dataset's scans, so it needs access to both."""
        theirs = DatasetVersion.objects.filter(dataset__project__in=project_ids(user))
        return (
            super().visible_to(user).filter(models.Q(version=None) | models.Q(version__in=theirs))
        )


class Evaluation(Job):
    """Scoring a model on its validation split, its test split or another dataset."""

    queue = "imports"
    work = "webapp.results.work.Evaluate"

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="evaluations")
    # The engine's name for the scoring: val, test, cv or external-…
    name = models.CharField(max_length=40)
    version = models.ForeignKey(DatasetVersion, models.PROTECT, null=True, related_name="+")
    class_map = models.JSONField(default=dict)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)

    project_path: ClassVar = f"model__{TrainedModel.project_path}"
    objects = Evaluations.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["model", "name"], name="one_evaluation")]

    def __str__(self) -> str:
        return (
            str(self.version)
            if self.version
            else {"val": "Validation", "test": "Test", "cv": "Cross-validation"}[self.name]
        )

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def split(self) -> str:
        return self.name.partition("-")[0]

    @property
    def folder(self) -> Path:
        return self.model.folder.with_name(SCORINGS) / self.name
