"""Repairs whatever a dead worker or a lost message left undone. Every worker runs it."""

import logging
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now
from django.dispatch import Signal

from webapp.celery import delete_delivered_messages
from webapp.jobs.claims import retry_or_fail, shutting_down, work_for
from webapp.jobs.models import Job, Status
from webapp.jobs.queueing import send

logger = logging.getLogger(__name__)
PERIOD_SECONDS = 3
DIED = "Its worker died three times, perhaps for lack of memory."
# For work that is not a job, such as planning a run's next trials.
reconciling = Signal()


def reconcile() -> None:
    expired = Now() - timedelta(seconds=settings.LEASE_SECONDS)
    for model in apps.get_models():
        if issubclass(model, Job):
            jobs = model._default_manager
            if (stale := jobs.filter(status=Status.RUNNING, heartbeat__lt=expired)).exists():
                lost = list(stale)
                retry_or_fail(stale, DIED)
                for job in lost:
                    work_for(job).settled()
            unheard = jobs.filter(Q(sent=None) | Q(sent__lt=expired), status=Status.QUEUED)
            for pk in unheard.order_by("pk").values_list("pk", flat=True):
                send(model, pk)
    reconciling.send(None)


def keep_reconciling() -> None:
    while not shutting_down.is_set():
        try:
            reconcile()
            delete_delivered_messages()
        except Exception:
            logger.exception("The reconciler failed; it will try again.")
            connection.close()
        shutting_down.wait(PERIOD_SECONDS)
