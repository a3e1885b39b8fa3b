"""One long-lived Celery worker."""

import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from threading import Thread

from celery.signals import worker_shutting_down
from django.conf import settings

from nas_engine.errors import InputError
from webapp.celery import app, declare_queues
from webapp.jobs.claims import OUTAGES, shutting_down
from webapp.jobs.reconciler import keep_reconciling
from webapp.jobs.roster import this_worker
from webapp.jobs.supervisor import GRACE_SECONDS, MISCONFIGURED, supervised_workers

logger = logging.getLogger(__name__)
# Training yields the processor to the web server, so that predictions stay quick.
NICENESS = 10


def run_worker(queues: Sequence[str], supervised: bool, every_gpu: bool) -> None:
    if supervised:
        Thread(target=_stop_with_supervisor, daemon=True).start()
    others = []
    if "training" in queues:
        other_gpus = _open_device()
        others = [["--queue", "training", "--device", gpu] for gpu in other_gpus if every_gpu]
    this_worker.queues = list(queues)
    declare_queues()
    # Celery's own shutdown would wait for the trial; this hands it back at the next step.
    worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
    for chore in (keep_reconciling, _exit_in_time):
        Thread(target=chore, daemon=True).start()
    logger.info("A worker takes %s. %s", " and ".join(queues), this_worker.device)
    # The solo pool never forks, which CUDA would not survive.
    options = ["--pool=solo", "--without-mingle", "--without-gossip", "--without-heartbeat"]
    try:
        with supervised_workers(others, shutting_down):
            app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])
    finally:
        with suppress(*OUTAGES):
            this_worker.leave()


def _open_device() -> list[str]:
    """Now, so that a wrong device is a start-up error. Gives the GPUs that are left for others."""
    devices = import_module("nas_engine.training.device")
    try:
        device = devices.open_device(settings.DEVICE)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(MISCONFIGURED)
    # After the slow imports, and before torch starts its threads, which inherit it.
    os.setpriority(os.PRIO_PROCESS, 0, max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
    this_worker.device = f"{device.where}: {device}"
    return devices.gpu_names()[1:] if settings.DEVICE in (None, "cuda") else []


def _exit_in_time() -> None:
    """A job that does not come to a stop is taken up again once its lease ends."""
    shutting_down.wait()
    time.sleep(GRACE_SECONDS)
    os._exit(0)


def _stop_with_supervisor() -> None:
    """The supervisor holds our standard input open, so it closes even if that is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
