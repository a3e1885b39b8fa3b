"""Repairs whatever a dead worker or a lost message left undone. Every worker runs it."""

import logging

from django.db import connection
from django.dispatch import Signal

from webapp.celery import delete_delivered_messages
from webapp.jobs import storage, turns
from webapp.jobs.claims import OUTAGES, retry_or_fail, shutting_down, work_for
from webapp.jobs.models import Status, job_models
from webapp.jobs.queueing import nudge
from webapp.jobs.roster import lease_began, this_worker

logger = logging.getLogger(__name__)
PERIOD_SECONDS = 2
DIED = "Its worker died three times, perhaps for lack of memory."
# For work that is not a job, such as planning a run's next trials.
reconciling = Signal()


def reconcile() -> None:
    for model in job_models():
        stale = model._default_manager.filter(status=Status.RUNNING, heartbeat__lt=lease_began())
        if lost := list(stale):
            retry_or_fail(stale, DIED)
        for job in lost:
            logger.warning("%s %s lost its worker.", job._meta.verbose_name, job.pk)
            work_for(job).settled()
    if not (this_worker.doing or storage.is_low()):
        for queue in filter(turns.in_turn, this_worker.queues):
            nudge(queue)
    reconciling.send(None)


def keep_reconciling() -> None:
    while not shutting_down.is_set():
        try:
            this_worker.report()
            reconcile()
            delete_delivered_messages()
        except OUTAGES:
            logger.warning("The database is unreachable. Jobs wait for it.")
            connection.close()
        except Exception:
            logger.exception("The reconciler failed; it will try again.")
            connection.close()
        shutting_down.wait(PERIOD_SECONDS)
