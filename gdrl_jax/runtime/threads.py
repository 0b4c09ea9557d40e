"""Thread pools that limit BLAS threads, so that the cores are not oversubscribed.

BLAS gains little from threads on small matrices, and its idle threads spin and slow the others.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

_MAX_TOTAL_ENTRY_COUNT = 2**24  # array entries in use by all threads together


def _get_cpu_count() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def _open_pool(worker_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool, while BLAS is limited to an equal share of the cores per worker."""
    pool = ThreadPoolExecutor(worker_count)
    blas_thread_count = max(_get_cpu_count() // worker_count, 1)
    try:
        with threadpool_limits(blas_thread_count, "blas"):
            yield pool
    finally:  # an interrupted run must save its checkpoint without waiting for the workers
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_threads[S, T](
    function: Callable[[S], T], items: Sequence[S], entry_count: int
) -> list[T]:
    """Return `[function(item) for item in items]`, computed on as many cores as memory allows.

    Args:
        function: A thread-safe function.
        items: Its arguments.
        entry_count: The number of array entries that one call holds in memory.
    """
    max_worker_count = min(_get_cpu_count(), _MAX_TOTAL_ENTRY_COUNT // entry_count)
    worker_count = max(min(max_worker_count, len(items)), 1)
    with _open_pool(worker_count) as pool:
        return list(pool.map(function, items))
