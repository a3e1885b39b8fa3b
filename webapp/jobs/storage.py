"""When the home folder may be written to, and when files may be deleted from it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from django.conf import settings
from django.db import transaction
from filelock import FileLock, Timeout

from nas_engine.core import disk
from nas_engine.core.errors import InputError

LOW_DISK = "the server's disk is nearly full"
NO_ROOM = (
    f"Nothing new can start: {LOW_DISK}. Delete datasets or searches that you no longer need, "
    "or tell whoever runs this server."
)


def is_low() -> bool:
    return disk.room(settings.HOME) < 0


def require_room() -> None:
    if is_low():
        raise InputError(NO_ROOM)


@contextmanager
def home_lock(name: str, patience: float, refusal: str) -> Iterator[None]:
    """Shared by all the server's processes. Whoever waits longer than `patience` is refused."""
    lock = FileLock(settings.HOME / f"{name}.lock")
    try:
        lock.acquire(patience, poll_interval=0.01)
    except Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def files_held(patience: float) -> AbstractContextManager[None]:
    """Held to delete files and to take a backup, which needs every file that its rows name."""
    refusal = "A backup or a deletion is under way. Try again when it ends."
    return home_lock("files", patience, refusal)


def tidy_after_commit(delete: Callable[[], None]) -> None:
    """What is skipped during a backup goes after a later trial, or with the next sweep."""

    def tidy() -> None:
        with suppress(InputError), files_held(0.05):
            delete()

    transaction.on_commit(tidy)
