from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.urls import reverse

from nas_engine.core.progress import Progress
from nas_engine.data.manifest import Manifest
from nas_engine.data.options import ImportOptions, Preprocessing
from webapp.accounts.models import OwnedQuerySet, Project, Role
from webapp.jobs.models import Job

# A manifest never changes once its import is done.
load_manifest = lru_cache(maxsize=2)(Manifest.load)


class Uploads(models.QuerySet["Upload"]):
    def visible_to(self, user: Any, role: Role = Role.PREDICT) -> Self:
        return self.filter(user=user.pk or 0)


class Upload(models.Model):
    """Files on their way in, a batch at a time, until they become a dataset."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    key = models.UUIDField(default=uuid4, unique=True)
    files = models.PositiveIntegerField(default=0)
    size = models.PositiveBigIntegerField(default=0)
    updated = models.DateTimeField(auto_now=True)

    objects = Uploads.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.files:,} uploaded files"

    @property
    def folder(self) -> Path:
        return settings.HOME / "uploading" / self.key.hex


class Dataset(models.Model):
    """Files as they were given, which are never changed and never served."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="datasets")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=200)
    file_name = models.CharField(max_length=255)
    # The server folder that the files are copied from, and those that could not be.
    origin = models.TextField(blank=True)
    left_behind = models.JSONField(default=list)
    # Someone has said that its volumes are neither in SUV nor in HU, so the page asks no more.
    is_unitless = models.BooleanField(default=False)
    key = models.UUIDField(default=uuid4, unique=True)
    created = models.DateTimeField(auto_now_add=True)

    project_path: ClassVar = "project"
    objects = OwnedQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @property
    def folder(self) -> Path:
        return settings.HOME / "datasets" / self.key.hex

    @property
    def originals(self) -> Path:
        return self.folder / "originals"

    @property
    def source(self) -> Path:
        """What the engine reads: the folder, or the archive that is alone in it."""
        first = list(islice(self.originals.iterdir(), 2))
        return first[0] if len(first) == 1 and first[0].is_file() else self.originals

    @cached_property
    def latest(self) -> "DatasetVersion":
        return self.versions.all()[0]

    @cached_property
    def usable(self) -> "DatasetVersion | None":
        """The version that a new run takes. A correction that failed leaves the one before."""
        return next((version for version in self.versions.all() if version.done), None)

    @property
    def lacks_unit(self) -> bool:
        """Only DICOM files name one, so for other volumes it has to be asked."""
        summary = (self.latest.done and self.latest.summary) or {}
        is_grey_volume = summary.get("has_volumes") and summary["channels"] == 1
        return bool(is_grey_volume and not summary["units"] and not self.is_unitless)

    def ledger_keys(self) -> list[str]:
        """Of each version's test split. They find the models that were entered without scans."""
        summaries = filter(None, (version.summary for version in self.versions.all()))
        return [each.get("test_fingerprint") or each["fingerprint"] for each in summaries]


class DatasetVersion(Job):
    """One reading of the upload: its labels, patients and splits, frozen once imported."""

    queue = "imports"
    work = "webapp.datasets.work.Import"
    user_path = "dataset__user"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    options = models.JSONField(default=dict)
    # Label sheets that were sent after the scans, as paths inside the dataset's folder.
    sheets = models.JSONField(default=list)
    summary = models.JSONField(null=True)
    # What a failed import asks, with its choices.
    question = models.JSONField(null=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_version")]

    def __str__(self) -> str:
        return f"{self.dataset}, version {self.number}"

    @property
    def manifest_path(self) -> Path:
        return self.dataset.folder / f"manifest-{self.number}.json"

    @property
    def sheet_names(self) -> list[str]:
        return [Path(path).name for path in self.sheets]

    def read(self, progress: Progress, whole: bool = False) -> Manifest:
        """Read the files anew, with this version's options and sheets."""
        from nas_engine.data.importing.dataset import read_dataset  # its readers are slow to import

        dataset, options = self.dataset, ImportOptions(**self.options)
        sheets = [dataset.folder / path for path in self.sheets]
        return read_dataset(dataset.source, options, progress, dataset.file_name, sheets, whole)

    def manifest(self) -> Manifest:
        return load_manifest(self.manifest_path)

    def store_path(self, preprocessing: Preprocessing) -> Path:
        """Runs that prepare the images alike share one store."""
        recipe = preprocessing.store_key()
        name = f"{self.number}-{sha256(recipe.encode()).hexdigest()[:16]}"
        return self.dataset.folder / "prepared" / name
