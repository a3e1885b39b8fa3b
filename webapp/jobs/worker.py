"""One long-lived Celery worker."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from threading import Thread

from celery.signals import worker_shutting_down
from django.conf import settings

from webapp.celery import app, declare_queues
from webapp.jobs.claims import shutting_down
from webapp.jobs.reconciler import keep_reconciling


def run_worker(queues: Sequence[str], supervised: bool) -> None:
    if supervised:
        Thread(target=_stop_with_supervisor, daemon=True).start()
    if "training" in queues:
        # Now, so that a wrong device is a start-up error and no run's time goes on imports.
        import_module("nas_engine.training.device").open_device(settings.DEVICE)
    declare_queues()
    # Celery's own shutdown would wait for the trial; this hands it back at the next step.
    worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
    Thread(target=keep_reconciling, daemon=True).start()
    # The solo pool never forks, which CUDA would not survive.
    options = ["--pool=solo", "--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])


def _stop_with_supervisor() -> None:
    """The supervisor holds our standard input open, so it closes even if that is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
