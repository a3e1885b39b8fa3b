import logging

from django.db import close_old_connections

from webapp.celery import app
from webapp.jobs.claims import OUTAGES, Claim
from webapp.jobs.queueing import TASK

logger = logging.getLogger(__name__)


@app.task(name=TASK)
def take_turn(queue: str) -> None:
    close_old_connections()
    try:
        if claim := Claim.next_in(queue):
            claim.run()
    except OUTAGES:
        logger.warning("The database is unreachable. Jobs wait for it.")
