"""Nudging workers. A message names only a queue; the worker then takes whatever is due."""

import logging
from functools import partial

from django.db import transaction

from webapp.celery import app
from webapp.jobs.models import Job

logger = logging.getLogger(__name__)
TASK = "mednas.take_turn"


def enqueue(job: Job) -> None:
    transaction.on_commit(partial(nudge, job.queue))


def nudge(queue: str) -> None:
    try:
        app.send_task(TASK, (queue,), queue=queue)
    # Each transport has errors of its own. None matters: an idle worker nudges again.
    except Exception as error:
        logger.warning("The broker is unreachable (%s). Jobs wait for it.", type(error).__name__)
