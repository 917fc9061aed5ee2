"""What runs on a cluster's workers.

Work and results travel as pickled bytes, so that the scheduler needs no Counterplay.
"""

import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from threadpoolctl import threadpool_limits

from counterplay.core.errors import InputError, listed
from counterplay.core.extras import how_to_install
from counterplay.core.training.checkpoints import fingerprint

SAME_EVERYWHERE = "Install the same Counterplay on every worker, and restart them."

# An entry lasts as long as Dask keeps the pickled work on this worker.
_loaded: WeakKeyDictionary[BytesIO, Callable[[Any], Any]] = WeakKeyDictionary()
_loading = threading.Lock()
# Training seeds the process's own random numbers, so two runs in one process would disturb each other.
_whole_process = threading.Lock()


class Requirements(NamedTuple):
    """What a worker must have, to give the results that the client would."""

    checksum: str
    learn_modules: tuple[str, ...]


class BatchResult(NamedTuple):
    results: list[Any]
    seconds: float


def run_batch(needs: Requirements, blas_threads: int | None, pickled_work: BytesIO, items: bytes) -> bytes:
    """A pickled BatchResult or InputError.

    With `blas_threads` the batch takes the whole process, and sums in the order that the client would.
    """
    try:
        # The client checked the workers at the start, but this one may have joined since.
        if fault := fault_of_worker(needs):
            raise InputError(f"a worker {fault}")
        work, batch = _load_once(pickled_work), pickle.loads(items)
        with _alone(blas_threads) if blas_threads else nullcontext():
            started = time.perf_counter()
            results = [work(item) for item in batch]
            return pickle.dumps(BatchResult(results, time.perf_counter() - started))
    except InputError as error:
        return pickle.dumps(error)


def fault_of_worker(needs: Requirements) -> str | None:
    """Why this process cannot take the work, as the rest of a sentence about it."""
    if needs.checksum != code_checksum():
        return f"has a different Counterplay, so results could differ. {SAME_EVERYWHERE}"
    if missing := [module for module in needs.learn_modules if find_spec(module) is None]:
        return f"lacks {listed(missing)}. {how_to_install('learn')}"
    return None


@cache
def code_checksum() -> str:
    """Of the package's source, since two checkouts with one version number can give different results."""
    package = Path(__file__).parents[2]
    files = sorted(package.rglob("*.py"), key=lambda file: file.parts)
    return fingerprint(*(file.read_bytes().replace(b"\r\n", b"\n") for file in files))


def _load_once(pickled_work: BytesIO) -> Callable[[Any], Any]:
    # All of a worker's threads get their first batch at once, and each would make its own copy.
    with _loading:
        if pickled_work not in _loaded:
            try:
                _loaded[pickled_work] = pickle.loads(pickled_work.getvalue())
            except ImportError as error:
                raise InputError(f"a worker cannot load the work ({error}). Install that there.") from None
        return _loaded[pickled_work]


@contextmanager
def _alone(blas_threads: int) -> Iterator[None]:
    with _whole_process, threadpool_limits(blas_threads, user_api="blas"):
        yield
