"""Seeded work in fixed-size chunks, so that results do not depend on the number of workers."""

import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from counterplay.core.errors import require_range

Result = TypeVar("Result")

# One element, which turns true when the work is abandoned. A compiled kernel can poll it.
StopFlag = NDArray[np.bool_]

MAX_WORKERS = 1024


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(workers: int | None) -> int:
    workers = usable_cores() if workers is None else workers
    require_range("workers", workers, 1, MAX_WORKERS)
    return workers


def run_chunks(
    work: Callable[[int, np.random.Generator, StopFlag], Result],
    *,
    total: int,
    chunk_size: int,
    seed: int,
    workers: int | None,
) -> Generator[Result, None, None]:
    """Yield `work(size, generator, stop)` for each chunk of `total` items, in order.

    Only a few chunks are in flight at once, so memory does not grow with `total`.
    Closing the generator stops them.
    """
    workers = worker_count(workers)
    require_range("seed", seed, 0)
    seeds = np.random.SeedSequence(seed)
    stop = np.zeros(1, np.bool_)
    in_flight: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for start in range(0, total, chunk_size):
                generator = np.random.default_rng(seeds.spawn(1)[0])
                in_flight.append(pool.submit(work, min(chunk_size, total - start), generator, stop))
                if len(in_flight) > 2 * workers:
                    yield in_flight.popleft().result()
            while in_flight:
                yield in_flight.popleft().result()
        finally:
            stop[0] = True
