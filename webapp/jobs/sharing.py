"""Running other people's jobs beside a long import, scoring or batch.

Unlike a training, these have no checkpoint to be set aside at, so they share the processor.
"""

import logging
import time
from threading import Thread

from django.db import close_old_connections, connection

from webapp.jobs.claims import OUTAGES, Claim, shutting_down
from webapp.jobs.roster import this_worker

logger = logging.getLogger(__name__)
QUEUE = "imports"
# Most jobs end sooner, and an idle worker elsewhere would have taken the next one by then.
ALONE_SECONDS = 3
MOST_AT_ONCE = 4
CHECK_SECONDS = 0.5


def keep_sharing() -> None:
    """Until the worker stops and the jobs that were started here are handed back."""
    threads: list[Thread] = []
    while not shutting_down.wait(CHECK_SECONDS):
        threads = [thread for thread in threads if thread.is_alive()]
        try:
            if claim := next_beside():
                threads.append(Thread(target=_run, args=(claim,), daemon=True))
                threads[-1].start()
        except OUTAGES:
            connection.close()
        except Exception:
            logger.exception("Sharing the worker failed; it will try again.")
            connection.close()
    for thread in threads:
        thread.join()


def next_beside() -> Claim | None:
    """The job of someone who has none in hand here, once one in hand has proved long."""
    in_hand = [job for job in tuple(this_worker.in_hand) if job.queue == QUEUE]
    is_long = any(time.monotonic() - job.since >= ALONE_SECONDS for job in in_hand)
    if not is_long or len(in_hand) >= MOST_AT_ONCE:
        return None
    close_old_connections()
    return Claim.next_in(QUEUE, but_not={job.person for job in in_hand})


def _run(claim: Claim) -> None:
    try:
        claim.run()
    except OUTAGES:
        logger.warning("The database is unreachable. Jobs wait for it.")
    except Exception:
        logger.exception("A job could not be settled.")
    finally:
        connection.close()
