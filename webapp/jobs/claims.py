"""A worker's hold on one job: taking it, keeping it alive, and giving it up."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, Generic, TypeVar

from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from nas_engine.errors import InputError
from webapp.jobs.models import Job, Status

logger = logging.getLogger(__name__)
J = TypeVar("J", bound=Job)
HEARTBEAT_SECONDS = 1
MOST_LOSSES = 3
shutting_down = Event()


class Interrupted(Exception):
    """The job was paused, cancelled or given to another worker, or this one is shutting down."""


class Work(Generic[J]):
    """What one kind of job does. Raising `InputError` fails the job with that message."""

    def __init__(self, job: J) -> None:
        self.job = job

    def do(self, claim: "Claim") -> dict[str, Any]:
        """Write any files, then give the fields to save as the row is marked done."""
        raise NotImplementedError

    def worked(self, since: float) -> None:
        """Called at each heartbeat, with the time of the one before."""

    def settled(self) -> None:
        """Called once this attempt is over, however it went."""


def work_for(job: Job) -> Work:
    return import_string(job.work)(job)


class Claim:
    def __init__(self, job: Job) -> None:
        self.work = work_for(job)
        self._row = type(job)._default_manager.filter(
            pk=job.pk, attempt=job.attempt, status=Status.RUNNING
        )
        self._progress, self._last_beat, self._lost = 0.0, time.time(), False

    @classmethod
    def take(cls, model: type[Job], pk: int) -> "Claim | None":
        """None if the job is not waiting, as when its message comes a second time."""
        row = model._default_manager.filter(pk=pk)
        with transaction.atomic():
            taken = row.filter(status=Status.QUEUED).update(
                status=Status.RUNNING, attempt=F("attempt") + 1, heartbeat=Now()
            )
            return cls(row.get()) if taken else None

    def run(self) -> None:
        try:
            with self._beating():
                fields = self.work.do(self)
            self._row.update(status=Status.DONE, progress=1, **fields)
        except Interrupted:
            self._row.update(status=Status.QUEUED, sent=None)
        except InputError as error:
            self._row.update(status=Status.FAILED, error=str(error))
        except Exception as error:
            logger.exception("%s %s crashed", self._row.model.__name__, self.work.job.pk)
            retry_or_fail(
                self._row, f"It kept failing ({type(error).__name__}). See the server's log."
            )
        self.work.settled()

    def check(self) -> None:
        """Cheap enough for every training step."""
        if self._lost or shutting_down.is_set():
            raise Interrupted

    def progress(self, done: int, total: int) -> None:
        self._progress = done / total if total else 0
        self.check()

    @contextmanager
    def held(self) -> Iterator[None]:
        """A transaction for writes that only the job's present owner may make."""
        with transaction.atomic():
            if not self._row.update(heartbeat=Now()):
                raise Interrupted
            yield

    @contextmanager
    def _beating(self) -> Iterator[None]:
        over = Event()
        thread = Thread(target=self._keep_beating, args=(over,), daemon=True)
        self._beat()
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            self._beat()

    def _keep_beating(self, over: Event) -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            try:
                self._beat()
            except Error:
                logger.warning("A heartbeat could not reach the database.")
                connection.close()
        connection.close()

    def _beat(self) -> None:
        self._lost = not self._row.update(heartbeat=Now(), progress=self._progress)
        if not self._lost:
            self.work.worked(self._last_beat)
        self._last_beat = time.time()


def retry_or_fail(rows: QuerySet, error: str) -> None:
    rows.filter(losses__gte=MOST_LOSSES - 1).update(status=Status.FAILED, error=error)
    rows.update(status=Status.QUEUED, sent=None, losses=F("losses") + 1)
