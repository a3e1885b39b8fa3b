"""One long-lived Celery worker."""

import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

from celery.signals import task_postrun, worker_shutting_down
from celery.worker import state as celery_state

from nas_engine.core.errors import InputError
from webapp.celery import app, declare_queues
from webapp.jobs import devices, sharing, supervisor
from webapp.jobs.claims import OUTAGES, shutting_down
from webapp.jobs.reconciler import keep_reconciling
from webapp.jobs.roster import this_worker

logger = logging.getLogger(__name__)


def run_worker(queues: Sequence[str], supervised: bool, every_gpu: bool, restarted: bool) -> None:
    if supervised:
        Thread(target=_stop_with_supervisor, daemon=True).start()
    if every_gpu and "training" in queues and len(gpus := devices.gpus_to_use()) > 1:
        _supervise_one_for_each(gpus, queues)
        return
    this_worker.queues = list(queues)
    if "training" in queues:
        try:
            devices.take_up_device(restarted)
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(supervisor.MISCONFIGURED)
    declare_queues()
    for chore in (keep_reconciling, _exit_in_time):
        Thread(target=chore, daemon=True).start()
    (beside := Thread(target=sharing.keep_sharing, daemon=True)).start()
    try:
        if this_worker.fault:
            _rest_and_restart(supervisor.LONG_REST_SECONDS)
        _take_jobs(queues)
        if this_worker.fault and not shutting_down.is_set():
            _rest_and_restart(supervisor.SHORT_REST_SECONDS)
    finally:
        shutting_down.set()
        beside.join()
        with suppress(*OUTAGES):
            this_worker.leave()


def _supervise_one_for_each(gpus: Sequence[str], queues: Sequence[str]) -> None:
    """This process uses no GPU itself, so that each worker can fail and start again alone."""
    options = [["--queue", "training", "--device", gpu] for gpu in gpus]
    options += [["--queue", queue] for queue in queues if queue != "training"]
    with supervisor.supervised_workers(options, shutting_down):
        _wait_unless_stopped(None)


def _take_jobs(queues: Sequence[str]) -> None:
    """Until this worker is stopped, or its device fails."""
    # Celery's own shutdown would wait for the trial; this hands it back at the next step.
    worker_shutting_down.connect(lambda **_: shutting_down.set(), weak=False)
    task_postrun.connect(_stop_listening_if_out)
    logger.info("A worker takes %s. %s", " and ".join(queues), this_worker.device)
    # The solo pool never forks, which CUDA would not survive.
    options = ["--pool=solo", "--without-mingle", "--without-gossip", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])


def _stop_listening_if_out(**_: object) -> None:
    """Or it would go on swallowing the messages that are meant for the other workers."""
    if this_worker.fault:
        celery_state.should_stop = True  # type: ignore[assignment]


def _rest_and_restart(seconds: float) -> None:
    """As a new program, since CUDA stays broken in a process that has met one of its errors."""
    logger.error("This worker is out of service for %d s. %s", seconds, this_worker.fault)
    _wait_unless_stopped(seconds)
    arguments = sys.orig_argv[1:]
    if supervisor.RESTARTED not in arguments:
        arguments.append(supervisor.RESTARTED)
    os.execv(sys.executable, [sys.executable, *arguments])


def _wait_unless_stopped(seconds: float | None) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    shutting_down.wait(seconds)


def _exit_in_time() -> None:
    """A job that does not come to a stop is taken up again once its lease ends."""
    shutting_down.wait()
    time.sleep(supervisor.GRACE_SECONDS)
    os._exit(0)


def _stop_with_supervisor() -> None:
    """The supervisor holds our standard input open, so it closes even if that is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
