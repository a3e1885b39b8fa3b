"""Decoding on all cores, in order, with only a few results in memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIGHT_BATCH = 16
_HEAVY_WORKERS = 4


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], heavy: bool = False
) -> Generator[Result, None, None]:
    """Like `map`. Heavy items, such as volumes, go singly and to few workers, to spare memory.

    Threads suffice since the decoders release the GIL, and a queue's worker may not fork.
    """
    workers = min(_cores(), _HEAVY_WORKERS) if heavy else _cores()
    size = 1 if heavy else max(1, min(_LIGHT_BATCH, len(items) // (8 * workers)))
    pending: deque[Future[list[Result]]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for start in range(0, len(items), size):
            pending.append(pool.submit(list, map(work, items[start : start + size])))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
