from typing import ClassVar

from django.db import models


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING)
UNFINISHED = (*ACTIVE, Status.PAUSED)


class Tracked(models.Model):
    """Something that takes time."""

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    error = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def done(self) -> bool:
        return self.status == Status.DONE


class Job(Tracked):
    """A row that a worker claims and works on. `work` is the dotted path of its `Work` class."""

    queue: ClassVar[str]
    work: ClassVar[str]

    # Raised by each claim. Every write of a worker is conditional on its own number.
    attempt = models.PositiveIntegerField(default=0)
    # Attempts that ended in a crash or a dead worker, as opposed to a pause or a shutdown.
    losses = models.PositiveIntegerField(default=0)
    progress = models.FloatField(default=0)
    heartbeat = models.DateTimeField(null=True)
    sent = models.DateTimeField(null=True)

    class Meta:
        abstract = True
