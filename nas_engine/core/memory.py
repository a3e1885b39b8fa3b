"""The memory that large scans may take at once, shared by all the threads of a process."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from threading import Condition, get_ident, local

from nas_engine.core import limits

# Work that needs less never waits, so that a picture does not queue behind volumes.
SMALL_BYTES = 64 * 2**20
# A process that must keep threads free sets this. A scan that finds the queue full gets an error.
most_waiting = inf

_changed = Condition()
# The bytes that each thread holds, with the thread that has held some for longest first.
_held: dict[int, int] = {}
_waiting: set[int] = set()
_this_thread = local()


@contextmanager
def one_scan() -> Iterator[None]:
    """What `reserve` takes inside is given back when the outermost such block ends."""
    if hasattr(_this_thread, "wanted"):
        yield
        return
    _this_thread.wanted = 0
    try:
        yield
    finally:
        del _this_thread.wanted
        with _changed:
            if _held.pop(get_ident(), None):
                _changed.notify_all()


def reserve(size: int) -> None:
    """Wait until the scan in hand may take this many more bytes."""
    if not hasattr(_this_thread, "wanted"):
        return
    _this_thread.wanted += size
    if (wanted := _this_thread.wanted) > SMALL_BYTES:
        with _changed:
            if not _may_hold(wanted):
                _wait_for(wanted)
            _held[get_ident()] = wanted


def _wait_for(wanted: int) -> None:
    if len(_waiting) >= most_waiting:
        raise MemoryError("too many large scans are waiting to be decoded")
    _waiting.add(get_ident())
    try:
        _changed.wait_for(lambda: _may_hold(wanted))
    finally:
        _waiting.remove(get_ident())


def _may_hold(wanted: int) -> bool:
    """The earliest holder always may, or threads that each hold a part would wait for ever."""
    me = get_ident()
    others = sum(size for thread, size in _held.items() if thread != me)
    return next(iter(_held), me) == me or others + wanted <= limits.DECODING_BYTES.value
