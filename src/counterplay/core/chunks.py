"""Seeded work in fixed-size chunks, so that results do not depend on the workers, here or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from counterplay.core.cluster.run import Cluster
from counterplay.core.errors import require_range, require_seed
from counterplay.core.progress import Progress, silent

# One element, which turns true when the work is abandoned. A compiled kernel can poll it.
StopFlag = NDArray[np.bool_]

MAX_WORKERS = 1024


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(workers: int | None) -> int:
    workers = usable_cores() if workers is None else workers
    require_range("workers", workers, 1, MAX_WORKERS)
    return workers


def run_chunks[Result](
    work: Callable[[int, np.random.Generator, StopFlag], Result],
    *,
    total: int,
    chunk_size: int,
    seed: int,
    workers: int | None,
    cluster: Cluster | None = None,
) -> Generator[Result]:
    """Yield `work(size, generator, stop)` for each chunk of `total` items, in order."""
    require_seed(seed)
    chunks = enumerate(min(chunk_size, total - start) for start in range(0, total, chunk_size))
    return run_each(partial(_run_chunk, work, seed), chunks, workers=workers, cluster=cluster)


def run_each[Item, Result](
    work: Callable[[Item, StopFlag], Result],
    items: Iterable[Item],
    *,
    workers: int | None,
    cluster: Cluster | None = None,
) -> Generator[Result]:
    """Yield `work(item, stop)` for each item, in order, from `workers` threads or else from `cluster`.

    Only a few items are in flight at once, so memory does not grow with their number.
    Closing the generator stops them.
    """
    workers, stop = worker_count(workers), np.zeros(1, np.bool_)
    if cluster:
        yield from cluster.in_order(partial(_run_item, work, stop), items)
        return
    in_flight: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                in_flight.append(pool.submit(work, item, stop))
                if len(in_flight) > 2 * workers:
                    yield in_flight.popleft().result()
            while in_flight:
                yield in_flight.popleft().result()
        finally:
            stop[0] = True


def run_sweep[Item, Result](
    work: Callable[[Item, Progress], Result],
    cases: Sequence[Item],
    *,
    cluster: Cluster | None,
    progress: Progress,
) -> Generator[tuple[Item, Result]]:
    """Yield each case with its result as soon as it ends, so that it can be saved.

    A case has a process to itself: this one, in turn, or a worker's. A worker reports no progress.
    """
    if cluster:
        for number, result in cluster.as_finished(partial(_run_item, work, silent), cases):
            yield cases[number], result
    else:
        for case in cases:
            yield case, work(case, progress)


def _run_chunk[Result](
    work: Callable[[int, np.random.Generator, StopFlag], Result],
    seed: int,
    chunk: tuple[int, int],
    stop: StopFlag,
) -> Result:
    number, size = chunk
    # The child that `SeedSequence(seed).spawn` gives at this number, made without its elders.
    return work(size, np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number])), stop)


def _run_item[Item, Result](work: Callable[[Item, Any], Result], last_argument: object, item: Item) -> Result:
    return work(item, last_argument)
