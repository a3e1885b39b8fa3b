"""Decoding on all cores, in order, with only a few results in memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CONTAINER_LIMIT = Path("/sys/fs/cgroup/cpu.max")
_LIGHT_BATCH = 16
_HEAVY_WORKERS = 4
# Work that is quicker than this is mostly Python, where threads only wait for each other.
_QUICK_SECONDS = 0.0015
# Quick work goes to other processes once this much of it is left, which pays for starting them.
_SECONDS_WORTH_PROCESSES = 4
_TIMED_ITEMS, _PROCESS_BATCH, _MOST_PROCESSES = 200, 250, 8


def in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    heavy: bool = False,
    can_travel: bool = False,
) -> Generator[Result, None, None]:
    """Like `map`. Heavy items, such as volumes, go singly and to few workers, to spare memory.

    Slow work is done in threads, since decoders release the GIL. If `work` is small enough to be
    pickled for each batch, it `can_travel`, and a long list of quick work is done in processes.
    """
    done = slow = 0
    seconds = 0.0
    # Work alone until most items have proved slow. The first one is slow in any case, since it
    # imports its decoder.
    while not heavy and done < len(items) and 2 * slow <= done + 2:
        began = perf_counter()
        result = work(items[done])
        taken = perf_counter() - began
        done, slow, seconds = (
            done + 1,
            slow + (taken > _QUICK_SECONDS),
            seconds + taken * bool(done),
        )
        yield result
        is_long = done == _TIMED_ITEMS and seconds / done * len(items) > _SECONDS_WORTH_PROCESSES
        if is_long and can_travel and (workers := min(cores(), _MOST_PROCESSES)) > 1:
            # Its processes start afresh, so no lock or GPU state is inherited, and unlike
            # multiprocessing's they do not run the user's script again.
            from loky import ProcessPoolExecutor

            pool = ProcessPoolExecutor(workers)
            yield from _in_pool(pool, workers, _PROCESS_BATCH, work, items[done:])
            return
    workers = min(cores(), _HEAVY_WORKERS) if heavy else cores()
    size = 1 if heavy else max(1, min(_LIGHT_BATCH, len(items) // (8 * workers)))
    yield from _in_pool(ThreadPoolExecutor(workers), workers, size, work, items[done:])


def _in_pool(
    pool: Executor, workers: int, size: int, work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    pending: deque[Future[list[Result]]] = deque()
    try:
        for start in range(0, len(items), size):
            pending.append(pool.submit(_each, work, items[start : start + size]))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()


def _each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [work(item) for item in items]


def cores() -> int:
    """Those that this process may use, which can be fewer than the machine has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, CONTAINER_LIMIT.read_bytes().split())
        return min(allowed or 1, ceil(quota / period))
    return allowed or 1
