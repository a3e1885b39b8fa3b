from django.apps import apps

from webapp.celery import app
from webapp.jobs.claims import Claim
from webapp.jobs.queueing import TASK


@app.task(name=TASK)
def run_job(model: str, pk: int) -> None:
    if claim := Claim.take(apps.get_model(model), pk):
        claim.run()
