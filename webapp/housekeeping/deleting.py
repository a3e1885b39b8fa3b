"""Deleting a project, dataset, run, batch or prediction, with all that depends on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet

from nas_engine.core.errors import InputError
from nas_engine.core.trees import remove
from webapp.accounts.audit import record_row
from webapp.accounts.models import Action, Project, Role, project_of
from webapp.datasets.models import Dataset, DatasetVersion
from webapp.housekeeping.erasing import erase_old_rows
from webapp.housekeeping.sizes import size_of
from webapp.housekeeping.sweeping import discard
from webapp.jobs.models import ACTIVE, Status
from webapp.jobs.storage import files_held
from webapp.predictions.models import Batch, Prediction
from webapp.results.models import Evaluation, TrainedModel
from webapp.searches.models import Run

Deletable = Project | Dataset | Run | Batch | Prediction
PATIENCE_SECONDS = 5


@dataclass
class Deletion:
    target: Deletable
    user: Any

    @property
    def kind(self) -> str:
        return "search" if isinstance(self.target, Run) else str(self.target._meta.verbose_name)

    @cached_property
    def datasets(self) -> list[Dataset]:
        if isinstance(self.target, Project):
            return list(self.target.datasets.all())
        return [self.target] if isinstance(self.target, Dataset) else []

    @cached_property
    def runs(self) -> list[Run]:
        """With their baselines and controls, and the full trainings of their trials."""
        runs = Run.objects.select_related("version__dataset").order_by("pk")
        if not isinstance(self.target, Run):
            return list(runs.filter(version__dataset__in=self.datasets))
        found = newest = [self.target]
        while newest := list(runs.filter(Q(compared_with__in=newest) | Q(origin__run__in=newest))):
            found = [*found, *newest]
        return found

    def dependents(self) -> dict[str, Any]:
        """Evaluations of other projects' models are counted, and not named."""
        return {
            "datasets": [each for each in self.datasets if each != self.target],
            "runs": [each for each in self.runs if each != self.target],
            "models": TrainedModel.objects.filter(run__in=self.runs, status=Status.DONE).count(),
            "evaluations": self._scorings().count(),
            "predictions": self._predictions().count(),
            "bytes": sum(map(size_of, self._folders())),
        }

    def check_allowed(self) -> None:
        if project_of(self.target).role_of(self.user) == Role.OWNER:
            return
        if isinstance(self.target, Project):
            raise PermissionDenied("Only an owner of the project can delete it.")
        built_on: list[QuerySet] = [self._scorings(), self._batches(), self._predictions()]
        if any(row.user_id != self.user.pk for row in (self.target, *self.runs)) or any(
            rows.exclude(user=self.user).exists() for rows in built_on
        ):
            raise PermissionDenied(
                "This would delete someone else's work, which only an owner of the project can do."
            )

    def check_idle(self) -> None:
        if busy := next((run for run in self.runs if run.active), None):
            raise InputError(f"The search “{busy}” is under way. Cancel it first.")
        imports = DatasetVersion.objects.filter(dataset__in=self.datasets)
        jobs: list[QuerySet] = [imports, self._evaluations(), self._batches()]
        if any(each.filter(status=Status.RUNNING).exists() for each in jobs):
            raise InputError(f"A worker is using this {self.kind}. Try again when it has finished.")

    def carry_out(self, with_dependents: bool = True) -> None:
        with files_held(PATIENCE_SECONDS):
            with transaction.atomic():
                self.check_allowed()
                self.check_idle()
                if not with_dependents and self._has_dependents():
                    raise InputError(
                        f"{self.target} cannot be deleted alone: evaluations or searches have used "
                        "it. See its `dependents/`, and add `?with_dependents=true`."
                    )
                folders = list(self._folders())
                self._delete_rows()
            trash = discard(folders)
        remove(trash)
        transaction.on_commit(erase_old_rows, robust=True)

    def _has_dependents(self) -> bool:
        others = [row for row in (*self.datasets, *self.runs) if row != self.target]
        return bool(others) or self._scorings().exists()

    def _delete_rows(self) -> None:
        others = [row for row in (*self.datasets, *self.runs) if row != self.target]
        for row in (self.target, *others):
            record_row(self.user, Action.DELETION, row)
        self._evaluations().delete()
        runs = Run.objects.filter(pk__in=[run.pk for run in self.runs])
        runs.update(origin=None)
        runs.delete()
        Dataset.objects.filter(pk__in=[each.pk for each in self.datasets]).delete()
        type(self.target).objects.filter(pk=self.target.pk).delete()

    def _evaluations(self) -> QuerySet[Evaluation]:
        """One that scored another model on these scans holds some of their pixels."""
        on_them = Q(version__dataset__in=self.datasets)
        return Evaluation.objects.filter(Q(model__run__in=self.runs) | on_them)

    def _scorings(self) -> QuerySet[Evaluation]:
        """Those that someone asked for."""
        return self._evaluations().exclude(name="val")

    def _predictions(self) -> QuerySet[Prediction]:
        if isinstance(self.target, Batch):
            return self.target.predictions.all()
        return Prediction.objects.filter(model__run__in=self.runs)

    def _batches(self) -> QuerySet[Batch]:
        if isinstance(self.target, Batch):
            return Batch.objects.filter(pk=self.target.pk)
        return Batch.objects.filter(model__run__in=self.runs)

    def _folders(self) -> Iterator[Path]:
        yield from (dataset.folder for dataset in self.datasets)
        yield from (batch.folder for batch in self._batches().filter(status__in=ACTIVE))
        yield from (each.folder for each in self._evaluations().exclude(model__run__in=self.runs))
        if isinstance(self.target, Run):
            yield from (run.folder for run in self.runs)
            others = self.target.version.runs.exclude(pk__in=[run.pk for run in self.runs])
            shared = {run.workspace.store for run in others}
            yield from {run.workspace.store for run in self.runs} - shared
