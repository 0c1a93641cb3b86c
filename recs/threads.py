"""One thread pool for all kernels, with BLAS held to one thread while it works."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from recs.errors import RecsError

MAX_CHUNKS = 64
CHUNK_WORK = 20_000  # less work than this does not repay the hand-over to a thread

_chosen: int | None = None
_blas_lock = threading.Lock()
_blas_holders = 0
_blas_limit: Any = None


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on. None follows `RECS_THREADS`, or else the usable cores."""
    global _chosen
    _chosen = None if count is None else _checked(count)


def thread_count() -> int:
    """How many threads the kernels use."""
    if _chosen is not None:
        return _chosen
    setting = os.environ.get("RECS_THREADS")
    return _checked(setting) if setting else _usable_cores()


def _checked(count: int | str) -> int:
    if not str(count).isdecimal() or int(count) < 1:
        raise RecsError(f"threads (RECS_THREADS) must be a whole number from 1 up, not {count!r}.")
    return int(count)


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows CPU affinity and a container's quota

    return cpu_count()


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="recs")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool without its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is held too)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, for as long as any thread is inside this block."""
    global _blas_holders, _blas_limit
    with _blas_lock:
        if _blas_holders == 0:
            _blas_limit = _blas().limit(limits=1, user_api="blas")
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _blas_limit.restore_original_limits()


def chunks(work_before: np.ndarray) -> list[tuple[int, int]]:
    """Cut rows into ranges of equal work, given the running total (rows + 1,) from zero.

    The cuts depend on the work alone, so sums over chunks do not depend on the thread count.
    """
    rows, total = len(work_before) - 1, float(work_before[-1])
    count = min(MAX_CHUNKS, 2 * int(total // (2 * CHUNK_WORK)))
    if count < 2:
        return [(0, rows)]
    cuts = np.searchsorted(work_before, np.linspace(0, total, count + 1)[1:-1])
    return list(pairwise(np.unique([0, *cuts, rows]).tolist()))


def run[T](job: Callable[[int, int], T], ranges: list[tuple[int, int]]) -> list[T]:
    """Call `job(start, stop)` for each range, on the pool, and return the results in order."""
    if len(ranges) == 1 or thread_count() == 1:
        return [job(*bounds) for bounds in ranges]
    return list(_pool(thread_count()).map(lambda bounds: job(*bounds), ranges))
