"""Nudging workers."""

import logging
from functools import partial

from django.db import transaction
from django.db.models.functions import Now

from webapp.celery import app
from webapp.jobs.models import Job

logger = logging.getLogger(__name__)
TASK = "mednas.run_job"


def enqueue(job: Job) -> None:
    transaction.on_commit(partial(send, type(job), job.pk))


def send(model: type[Job], pk: int) -> None:
    try:
        app.send_task(TASK, (model._meta.label, pk), queue=model.queue)
    # Each transport has errors of its own. None matters: the reconciler sends unsent jobs.
    except Exception as error:
        logger.warning("The broker is unreachable (%s); the job will be sent later.", error)
    else:
        model._default_manager.filter(pk=pk).update(sent=Now())
