"""Work on a Dask cluster that the user names. `core.chunks` is the way in."""

import pickle
import re
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_info

from counterplay.core.cluster.roster import POLL_SECONDS, Roster, require_same_code
from counterplay.core.cluster.worker import Done, Job
from counterplay.core.errors import InputError, quoted
from counterplay.core.extras import require_extra

if TYPE_CHECKING:
    from counterplay.core.cluster.link import Link


ADDRESS = re.compile(r"([a-z]+://)?(\[[\w:.%]+\]|[\w.-]+):(?P<port>\d{1,5})", re.ASCII)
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
        yield Cluster(link, Roster(link, learn_modules))


class Cluster:
    """`work` goes to each worker once, so it should hold all that the items share.

    Make it a module's function or a partial of one: a closure takes its kernels along, to be compiled anew.
    """

    def __init__(self, link: Link, roster: Roster) -> None:
        self._link, self._roster = link, roster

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
        pickled = self._link.pickled
        job = self._link.share(Job(pickled(work), _blas_threads() if is_sweep else None))
        unsent, has_more, size, sent, given = iter(items), True, 1, 0, 0
        # A batch goes by the number of its first item.
        running: dict[Future[bytes], tuple[int, str]] = {}
        finished: dict[int, list[Result]] = {}
        try:
            while has_more or running:
                slots = self._slots(is_sweep)
                if has_more and len(finished) <= MOST_ROUNDS_AHEAD * slots.total():
                    for worker in _in_turn(slots - Counter(worker for _, worker in running.values())):
                        if not (has_more := bool(batch := list(islice(unsent, size)))):
                            break
                        running[self._link.call(job, pickled(batch), worker)] = sent, worker
                        sent += len(batch)
                if has_more and not running:
                    time.sleep(POLL_SECONDS)
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    answer = self._link.result_of(future)
                    done, (first, _) = _opened(answer), running.pop(future)
                    if is_sweep:
                        yield first, done.results[0]
                    else:
                        finished[first], size = done.results, _next_size(done, len(answer))
                while given in finished:
                    results = finished.pop(given)
                    yield from enumerate(results, given)
                    given += len(results)
        finally:
            for future in running:
                future.cancel()

    def _slots(self, is_sweep: bool) -> Counter[str]:
        threads = self._roster.threads()
        return Counter({worker: 1 if is_sweep else BATCHES_A_THREAD * threads[worker] for worker in threads})


def _in_turn(free: Counter[str]) -> Iterator[str]:
    """Each worker as often as it has room, and none twice before all have had a turn."""
    for turn in range(max(free.values(), default=0)):
        yield from (worker for worker, room in free.items() if room > turn)


def _opened(answer: bytes) -> Done:
    done: Done | InputError = pickle.loads(answer)
    if isinstance(done, InputError):
        raise done
    require_same_code(done.code)  # A dead worker's batch may have gone to one that is not yet checked.
    return done


def _next_size(done: Done, answer_bytes: int) -> int:
    growth = min(BATCH_SECONDS / max(done.seconds, 1e-9), BATCH_BYTES / answer_bytes, GROWTH)
    return max(int(len(done.results) * growth), 1)


def _blas_threads() -> int:
    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)
