"""Work on a Dask cluster that the user names. `core.chunks` is the way in.

Dask's scheduler chooses the worker for each task, and repeats the tasks of a worker that dies. This module
checks the workers, sizes the batches, limits how many are under way, and puts their results in order.
"""

import pickle
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_info

from counterplay.core.cluster.worker import (
    SAME_EVERYWHERE,
    BatchResult,
    Requirements,
    code_checksum,
    fault_of_worker,
    run_batch,
)
from counterplay.core.errors import InputError, quoted
from counterplay.core.extras import require_extra

if TYPE_CHECKING:
    from counterplay.core.cluster.link import Link


ADDRESS = re.compile(r"([a-z]+://)?(\[[\w:.%]+\]|[\w.-]+):(?P<port>\d{1,5})", re.ASCII)
POLL_SECONDS = 0.5
# How long there may be no worker: at the start, and later, when a dead one may be about to restart.
FIRST_WAIT_SECONDS, LATER_WAIT_SECONDS = 3.0, 30.0
# A task costs Dask some milliseconds, so batches grow towards this length, unless their results are large.
BATCH_SECONDS, BATCH_BYTES, GROWTH = 0.25, 8 * 2**20, 4
BATCHES_A_THREAD = 2  # one to work on, and one on its way
MOST_ROUNDS_AHEAD = 4  # of a slow batch, whose successors' results have to wait in memory


@contextmanager
def connected(scheduler: str | None, *, learn_modules: tuple[str, ...] = ()) -> Iterator[Cluster | None]:
    """None if no scheduler is named, whatever Dask's own settings say.

    `learn_modules` are those of the extra `learn` that the workers need.
    """
    if scheduler is None:
        yield None
        return
    # Dask would take an empty address from its settings.
    if not (address := ADDRESS.fullmatch(scheduler)) or not 0 < int(address["port"]) < 2**16:
        raise InputError(f"the scheduler is {quoted(scheduler)}; give an address such as tcp://HOST:8786.")
    require_extra("cluster", "distributed")
    from counterplay.core.cluster.link import Link

    with closing(Link(scheduler)) as link:
        link.open()
        yield Cluster(link, Requirements(code_checksum(), learn_modules))


class Cluster:
    """`work` goes to each worker once, so it should hold all that the items share.

    Make it a module's function or a partial of one: a closure takes its kernels along, to be compiled anew.
    """

    def __init__(self, link: Link, needs: Requirements) -> None:
        self._link, self._needs = link, needs
        deadline = time.monotonic() + FIRST_WAIT_SECONDS
        while not (threads := link.threads()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 5)
        self._threads, self._next_poll = threads, 0.0
        self._empty_since: float | None = None
        if not self._check_workers():
            raise InputError(
                f"the scheduler at {link.address} has no workers{' that answer' * bool(threads)}. "
                f"Start one with `dask worker {link.address}`."
            )

    def in_order[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        """For short items, in batches, on every thread of the workers."""
        with closing(self._run(work, items, is_sweep=False)) as numbered:
            yield from (result for _, result in numbered)

    def as_finished[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[tuple[int, Result]]:
        """For long items, one at a time in each worker. Yields each item's number with its result."""
        return self._run(work, items, is_sweep=True)

    def _run[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], *, is_sweep: bool
    ) -> Generator[tuple[int, Result]]:
        shared = self._link.share(work)
        task = partial(run_batch, self._needs, _blas_threads() if is_sweep else None)
        unsent, has_more, size, sent, given = iter(items), True, 1, 0, 0
        # A batch goes by the number of its first item.
        running: dict[Future[bytes], int] = {}
        finished: dict[int, list[Result]] = {}
        try:
            while has_more or running:
                room = self._room(is_sweep)
                while has_more and len(running) < room and len(finished) <= MOST_ROUNDS_AHEAD * room:
                    if has_more := bool(batch := list(islice(unsent, size))):
                        running[self._link.submit(task, shared, batch)] = sent
                        sent += len(batch)
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    (done, length), first = self._result_of(future), running.pop(future)
                    if is_sweep:
                        yield first, done.results[0]
                    else:
                        finished[first], size = done.results, _next_size(done, length)
                while given in finished:
                    results = finished.pop(given)
                    yield from enumerate(results, given)
                    given += len(results)
        finally:
            for future in running:
                future.cancel()

    def _room(self, is_sweep: bool) -> int:
        """How many tasks to have under way. With one for each worker, Dask always has an idle one to pick."""
        if (now := time.monotonic()) >= self._next_poll:
            self._threads, self._next_poll = self._link.threads(), now + POLL_SECONDS
            self._empty_since = None if self._threads else self._empty_since or now
        if self._empty_since is not None and now > self._empty_since + LATER_WAIT_SECONDS:
            raise InputError(
                f"the scheduler at {self._link.address} has lost all its workers. "
                "Start some, and repeat the command."
            )
        return max(len(self._threads) if is_sweep else BATCHES_A_THREAD * sum(self._threads.values()), 1)

    def _result_of(self, future: Future[bytes]) -> tuple[BatchResult, int]:
        """With its length in bytes."""
        try:
            answer = self._link.result_of(future)
        except InputError:
            raise
        except Exception:
            self._check_workers()  # One that has joined may be unable even to load the task.
            raise
        done: BatchResult | InputError = pickle.loads(answer)
        if isinstance(done, InputError):
            raise done
        return done, len(answer)

    def _check_workers(self) -> bool:
        """Refuse any that is unfit. Returns whether any answered."""
        answers = self._link.ask_workers(partial(fault_of_worker, self._needs))
        for worker, fault in answers.items():
            if isinstance(fault, Exception):
                raise InputError(f"the worker {worker} cannot load Counterplay ({fault}). {SAME_EVERYWHERE}")
            if fault:
                raise InputError(f"the worker {worker} {fault}")
        return bool(answers)


def _next_size(done: BatchResult, answer_bytes: int) -> int:
    growth = min(BATCH_SECONDS / max(done.seconds, 1e-9), BATCH_BYTES / answer_bytes, GROWTH)
    return max(int(len(done.results) * growth), 1)


def _blas_threads() -> int:
    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)
