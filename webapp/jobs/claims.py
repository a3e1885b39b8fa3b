"""A worker's hold on one job: taking it, keeping it alive, and giving it up."""

import logging
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any, Generic, TypeVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from nas_engine.core.disk import PASSING_ERRORS
from nas_engine.core.errors import DeviceFailed, InputError, Interrupted
from webapp.jobs import storage, turns
from webapp.jobs.models import Job, Status
from webapp.jobs.queueing import nudge
from webapp.jobs.roster import InHand, this_worker

logger = logging.getLogger(__name__)
J = TypeVar("J", bound=Job)
HEARTBEAT_SECONDS = 1
MOST_LOSSES = 3
# A long training gives way to someone else's job after this, at the end of an epoch.
TURN_SECONDS = 30
# Work that shows no sign of life for this long is stuck in native code.
STUCK_SECONDS = 3600
RETRY_SECONDS = 3
# The database is away, or has ended a frozen worker's transaction. No job is to blame.
OUTAGES = (OperationalError, InterfaceError, InternalError)
BUG = (
    "It kept failing ({}). That is a bug in mednas, not a problem in your data or settings. "
    "The server's log says where."
)
shutting_down = Event()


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
        self.job, self.work = job, work_for(job)
        self._attempt = type(job)._default_manager.filter(pk=job.pk, attempt=job.attempt)
        self._row = self._attempt.filter(status=Status.RUNNING)
        self._person = self._attempt.values_list(job.user_path, flat=True).first() or 0
        self._progress, self._lost = 0.0, False
        self._began = self._last_beat = time.time()
        self._quiet_beats = 0

    @classmethod
    def next_in(cls, queue: str, but_not: Collection[int] = ()) -> "Claim | None":
        """The job that is due, leaving out those of some people."""
        if this_worker.fault:
            return None
        while not (shutting_down.is_set() or storage.is_low()):
            due = next((job for job in turns.in_turn(queue) if job.person not in but_not), None)
            if not due:
                break
            if claim := cls.take(due.model, due.pk):
                return claim
        return None

    @classmethod
    def take(cls, model: type[Job], pk: int) -> "Claim | None":
        """None if the job is not waiting, as when another worker was quicker."""
        row = model._default_manager.filter(pk=pk)
        with transaction.atomic():
            taken = row.filter(status=Status.QUEUED).update(
                status=Status.RUNNING, attempt=F("attempt") + 1, heartbeat=Now(), error=""
            )
            job = row.get() if taken else None
        return cls(job) if job else None

    def run(self) -> None:
        kind = str(self.job._meta.verbose_name)
        with this_worker.working_on(InHand(kind, self.job.queue, self._person)):
            outcome = self._attempt_work()
            logger.info("%s %s: %s after %.1f s", kind, self.job.pk, outcome, self._seconds())
            # It may have been deleted meanwhile.
            with suppress(ObjectDoesNotExist):
                self.work.settled()

    def check(self) -> None:
        """Cheap enough for every training step."""
        self._quiet_beats = 0
        if self._lost or shutting_down.is_set():
            raise Interrupted

    def progress(self, done: int, total: int) -> None:
        self._progress = done / total if total else 0
        self.check()

    def give_way_if_due(self) -> None:
        """For work that can be set aside here at no loss."""
        if self._seconds() > TURN_SECONDS and (
            storage.is_low() or turns.someone_is_owed(self.job.queue, self._person)
        ):
            raise Interrupted

    @contextmanager
    def held(self, statuses: Collection[str] = (Status.RUNNING,)) -> Iterator[None]:
        """A transaction for writes that only the job's present owner may make."""
        with transaction.atomic():
            if not self._attempt.filter(status__in=statuses).update(heartbeat=Now()):
                raise Interrupted
            yield

    def _seconds(self) -> float:
        return time.time() - self._began

    def _attempt_work(self) -> str:
        try:
            with self._beating():
                fields = self.work.do(self)
            done = self._row.update(status=Status.DONE, progress=1, **fields)
            return "done" if done else "set aside"
        except Interrupted:
            self._row.update(status=Status.QUEUED)
            nudge(self.job.queue)
            return "set aside"
        except InputError as error:
            self._row.update(status=Status.FAILED, error=str(error))
            return "refused, with the reason on its page"
        except DeviceFailed as error:
            return self._leave_to_others(error)
        except OUTAGES:
            return self._try_again_later("the database did not answer")
        except Exception as error:
            if isinstance(error, OSError) and error.errno in PASSING_ERRORS:
                return self._try_again_later(f"the server could not write ({error.strerror})")
            logger.exception("%s %s crashed", self.job._meta.verbose_name, self.job.pk)
            retry_or_fail(self._row, BUG.format(type(error).__name__))
            return "crashed"

    def _leave_to_others(self, error: DeviceFailed) -> str:
        logger.exception("%s %s: %s", self.job._meta.verbose_name, self.job.pk, error)
        this_worker.take_out(str(error))
        this_worker.report()
        if this_worker.has_colleague_for(self.job.queue):
            self._row.update(status=Status.QUEUED)
        else:
            # It may be this job that brings every device down, and that has to end.
            retry_or_fail(self._row, f"It met a failing device three times. {error}")
        nudge(self.job.queue)
        return "its device failed"

    def _try_again_later(self, cause: str) -> str:
        """It does not count as a loss, so that a full disk changes no search's course."""
        logger.warning("%s %s waits: %s.", self.job._meta.verbose_name, self.job.pk, cause)
        while True:
            connection.close()
            with suppress(*OUTAGES):
                self._row.update(status=Status.QUEUED, error=cause)
                shutting_down.wait(RETRY_SECONDS)
                break
            if shutting_down.wait(RETRY_SECONDS):
                break
        return "set aside"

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
            self._quiet_beats += 1
            if self._quiet_beats * HEARTBEAT_SECONDS > STUCK_SECONDS:
                logger.error("This worker is stuck. It exits, to be started anew.")
                os._exit(1)
            try:
                self._beat()
            except OUTAGES:
                connection.close()
        connection.close()

    def _beat(self) -> None:
        now = time.time()
        self._lost = not self._row.update(heartbeat=Now(), progress=self._progress)
        if not self._lost:
            self.work.worked(self._last_beat)
            turns.charge(self.job.queue, self._person, now - self._last_beat)
        self._last_beat = now


def retry_or_fail(rows: QuerySet, error: str) -> None:
    rows.filter(losses__gte=MOST_LOSSES - 1).update(status=Status.FAILED, error=error)
    rows.update(status=Status.QUEUED, losses=F("losses") + 1)
