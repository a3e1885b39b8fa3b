"""Which workers are alive, and what a waiting job is waiting for."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Lock
from typing import Any

from django.conf import settings
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from webapp.celery import QUEUES
from webapp.jobs.models import ACTIVE, Job, Status, Worker, job_models
from webapp.jobs.storage import LOW_DISK, is_low

# Workers that have only just been started report within this.
PATIENCE = timedelta(seconds=20)
REPORTED = ("queues", "device", "doing", "fault", "notice")


@dataclass(eq=False)
class InHand:
    kind: str
    queue: str
    person: int
    since: float = field(default_factory=time.monotonic)


@dataclass
class ThisWorker:
    queues: list[str] = field(default_factory=list)
    device: str = ""
    doing: str = ""
    fault: str = ""
    notice: str = ""
    # On this process's monotonic clock.
    last_job_ended: float = 0
    in_hand: list[InHand] = field(default_factory=list)
    _lock: Lock = field(default_factory=Lock)

    @contextmanager
    def working_on(self, job: InHand) -> Iterator[None]:
        with self._lock:
            self.in_hand.append(job)
            self._describe()
        try:
            yield
        finally:
            with self._lock:
                self.in_hand.remove(job)
                self.last_job_ended = time.monotonic()
                self._describe()

    def take_out(self, fault: str) -> None:
        self.queues, self.fault = [], fault

    def report(self) -> None:
        facts = {name: getattr(self, name) for name in REPORTED} | {"seen": Now()}
        if not Worker.objects.filter(**self._name()).update(**facts):
            Worker.objects.create(**self._name(), **facts)

    def leave(self) -> None:
        Worker.objects.filter(**self._name()).delete()

    def has_colleague_for(self, queue: str) -> bool:
        return any(queue in other.queues for other in live_workers().exclude(**self._name()))

    def _describe(self) -> None:
        first, *more = [job.kind for job in self.in_hand] or [""]
        self.doing = f"{first} and {len(more)} more" if more else first

    def _name(self) -> dict[str, Any]:
        return {"host": socket.gethostname(), "process": os.getpid()}


this_worker = ThisWorker()


def lease_began() -> Any:
    """By the database's clock, which all hosts share."""
    return Now() - timedelta(seconds=settings.LEASE_SECONDS)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gte=lease_began())


def queue_lengths() -> list[dict[str, Any]]:
    rows = {queue: {"name": queue, **dict.fromkeys(map(str, ACTIVE), 0)} for queue in QUEUES}
    for model in job_models():
        active = model._default_manager.filter(status__in=ACTIVE).order_by()
        for status, count in active.values_list("status").annotate(Count("pk")):
            rows[model.queue][status] += count
    return list(rows.values())


def why_waiting(job: Job) -> str:
    if is_low():
        return f"Waiting: {LOW_DISK}. The work goes on when there is room"
    if job.error:
        return f"Waiting: {job.error}"
    models = job_models(job.queue)
    if any(model._default_manager.filter(status=Status.RUNNING).exists() for model in models):
        what = "another search's trial" if job.queue == "training" else "other scans"
        return f"Waiting for its turn: the workers have {what} in hand"
    manned = any(job.queue in worker.queues for worker in live_workers())
    if not manned and job.queue == "training" and (out := live_workers().exclude(fault="").first()):
        return f"Waiting: no worker can train. {out.fault} Tell whoever runs this server"
    if not manned and timezone.now() - job.created > PATIENCE:
        return "Waiting: no worker seems to be running. Tell whoever runs this server"
    return "Waiting for a worker"
