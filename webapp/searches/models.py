from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from django.conf import settings as server
from django.db import models
from django.urls import reverse

from nas_engine.search import trials
from nas_engine.search.problem import Problem
from nas_engine.search.upgrades import settings_from_earlier
from nas_engine.search.workspace import Workspace
from nas_engine.settings import config
from nas_engine.tasks.metrics import in_sentence
from nas_engine.tasks.registry import quoted_scores
from webapp.accounts.models import OwnedQuerySet, Role
from webapp.datasets.models import DatasetVersion
from webapp.jobs.models import Job, Tracked
from webapp.searches.names import as_pattern, filled_in


class Run(Tracked):
    version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="runs")
    user = models.ForeignKey(server.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    # The name, with `names.DATASET` standing for the dataset's.
    name_pattern = models.TextField()
    comment = models.TextField(blank=True, max_length=5000)
    preset = models.CharField(max_length=30)
    # What the user gave, for a clone; and every value, so that a changed default changes no run.
    overrides = models.JSONField(default=dict)
    values = models.JSONField()
    # Set on a baseline or control: the search that it is to be compared with.
    compared_with = models.ForeignKey("self", models.CASCADE, null=True, related_name="comparisons")
    # Set on the full training of another run's trial.
    origin = models.ForeignKey("Trial", models.PROTECT, null=True, related_name="+")
    # `stopping` holds back further work until baselines are asked for; `stopped` is for good.
    stopping = models.BooleanField(default=False)
    stopped = models.BooleanField(default=False)
    trials_over = models.BooleanField(default=False)
    # Time during which a worker was on the run, counted up to the Unix time in `clock`.
    seconds = models.FloatField(default=0)
    clock = models.FloatField(default=0)

    project_path: ClassVar = "version__dataset__project"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def name(self) -> str:
        return filled_in(self.name_pattern, self.version.dataset.name)

    @name.setter
    def name(self, name: str) -> None:
        self.name_pattern = as_pattern(name, self.version.dataset.name)

    @property
    def shared_name(self) -> str:
        """For people who may use its model, and may not see its dataset."""
        return filled_in(self.name_pattern, f"Dataset {self.version.dataset_id}")

    @property
    def numbered_name(self) -> str:
        """Names may repeat, and a baseline's is only its network's."""
        return f"#{self.pk} {self.name}{self.whose}"

    @property
    def whose(self) -> str:
        return f", baseline of #{self.compared_with_id}" if self.compared_with_id else ""

    def name_for(self, user: Any) -> str:
        is_member = self.version.dataset.project.role_of(user) in (Role.OWNER, Role.MEMBER)
        return self.name if is_member else self.shared_name

    @cached_property
    def settings(self) -> config.Settings:
        return config.Settings.model_validate(settings_from_earlier(self.values))

    @property
    def problem(self) -> Problem:
        found = self.origin.as_value().spec.architecture if self.origin else None
        problem = Problem.of(self.version.summary or {}, self.settings)
        return problem.model_copy(update={"found": found})

    @property
    def shown_scores(self) -> dict[str, str]:
        """The titles of the two validation scores that its pages show, by their names."""
        task = (self.version.summary or {}).get("task", "classes")
        return {name: in_sentence(name) for name in quoted_scores(task)}

    @property
    def folder(self) -> Path:
        return self.version.dataset.folder / "runs" / str(self.pk)

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.version.store_path(self.settings), self.folder / "weights")


class Preparation(Job):
    """Decoding the run's images into a store, unless an earlier run has."""

    queue = "imports"
    work = "webapp.searches.work.Prepare"
    user_path = "run__user"

    run = models.OneToOneField(Run, models.CASCADE, related_name="preparation")
    notes = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Preparation for {self.run}"


class Trial(Job):
    queue = "training"
    work = "webapp.searches.work.Train"
    user_path = "run__user"

    run = models.ForeignKey(Run, models.CASCADE, related_name="trials")
    number = models.PositiveIntegerField()
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    # Also in `spec`; as columns they draw the genealogy without loading any architecture.
    stage = models.CharField(max_length=10)
    fold = models.PositiveIntegerField(null=True)
    repeat = models.PositiveIntegerField()
    generation = models.PositiveIntegerField()
    changes = models.JSONField(default=list)
    spec = models.JSONField()
    outcome = models.JSONField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_trial")]

    def __str__(self) -> str:
        return f"Trial {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("trial", args=[self.run_id, self.number])

    @classmethod
    def planned(cls, run: Run, spec: trials.TrialSpec) -> "Trial":
        stored, columns = (
            spec.model_dump(mode="json"),
            ("number", "stage", "fold", "repeat", "generation", "changes"),
        )
        return cls(run=run, spec=stored, **{name: stored[name] for name in columns})

    def as_value(self) -> trials.Trial:
        outcome = trials.Outcome.model_validate(self.outcome) if self.outcome else None
        return trials.Trial(
            trials.TrialSpec.model_validate(self.spec), self.status, outcome, self.error
        )


class Epoch(models.Model):
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="epochs")
    number = models.PositiveIntegerField()
    train_loss = models.FloatField()
    val_loss = models.FloatField()
    val_accuracy = models.FloatField(null=True)
    val_auc = models.FloatField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["trial", "number"], name="one_epoch")]

    def __str__(self) -> str:
        return f"Epoch {self.number}"
