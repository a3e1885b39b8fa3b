"""Keeping worker processes alive."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

from nas_engine.errors import InputError

logger = logging.getLogger(__name__)
CHECK_SECONDS = 1
GRACE_SECONDS = 7
# A worker's exit status when its settings are wrong, so that starting it again would not help.
MISCONFIGURED = 78


@contextmanager
def supervised_workers(options: Sequence[Sequence[str]], stopping: Event) -> Iterator[None]:
    """A worker for each list of options, until `stopping` is set or the block ends."""
    refused = Event()
    threads = [Thread(target=_supervise, args=(each, stopping, refused)) for each in options]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
        if refused.is_set():
            raise InputError("A worker could not start, for the reason above.")


def _supervise(options: Sequence[str], stopping: Event, refused: Event) -> None:
    command = [sys.executable, "-P", "-m", "webapp.cli", "worker", "--supervised", *options]
    is_first = True
    while not stopping.is_set():
        # In a group of its own, so that Ctrl-C reaches it once, through us.
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as worker:
            while not stopping.wait(CHECK_SECONDS) and worker.poll() is None:
                pass
            if stopping.is_set():
                _stop(worker)
            elif is_first and worker.returncode == MISCONFIGURED:
                refused.set()
                os.kill(os.getpid(), signal.SIGTERM)
                return
            else:
                logger.warning("A worker died (%s); restarting it.", worker.returncode)
        is_first = False


def _stop(worker: subprocess.Popen) -> None:
    worker.terminate()
    try:
        worker.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()
