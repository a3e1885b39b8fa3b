"""Keeping a worker process alive for each queue."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from webapp.celery import QUEUES

logger = logging.getLogger(__name__)
CHECK_SECONDS = 1
GRACE_SECONDS = 6


@contextmanager
def supervised_workers() -> Iterator[None]:
    stopping = Event()
    threads = [Thread(target=_supervise, args=(queue, stopping)) for queue in QUEUES]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _supervise(queue: str, stopping: Event) -> None:
    command = [sys.executable, "-P", "-m", "webapp.cli", "worker", "--queue", queue, "--supervised"]
    while not stopping.is_set():
        # In a session of its own, so that Ctrl-C reaches it once, through us.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            while not stopping.wait(CHECK_SECONDS) and worker.poll() is None:
                pass
            if stopping.is_set():
                _stop(worker)
            else:
                logger.warning("The %s worker died (%s); restarting it.", queue, worker.returncode)


def _stop(worker: subprocess.Popen) -> None:
    worker.terminate()
    try:
        worker.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()
