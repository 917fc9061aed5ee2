"""What runs on a cluster's workers."""

import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from counterplay.core.errors import InputError
from counterplay.core.training.checkpoints import fingerprint

# Training seeds the process's own random numbers, so two runs in one process would disturb each other.
_whole_process = threading.Lock()


class Done(NamedTuple):
    """The answer to a batch."""

    results: list[Any]
    seconds: float
    code: str  # the `code_checksum` of the worker


@cache
def code_checksum() -> str:
    """Of the package's source, since two checkouts with one version number can give different results."""
    package = Path(__file__).parents[1]
    files = sorted(package.rglob("*.py"), key=lambda file: file.parts)
    return fingerprint(*(file.read_bytes().replace(b"\r\n", b"\n") for file in files))


def describe(modules: Sequence[str]) -> tuple[str, list[str]]:
    """This process's code, and which of `modules` it lacks."""
    return code_checksum(), [module for module in modules if find_spec(module) is None]


class Job:
    """A function with the inputs that all its items share. A worker unpickles it once.

    With `blas_threads` it takes the whole process, and sums in the order that the client would.
    """

    def __init__(self, pickled_work: bytes, blas_threads: int | None) -> None:
        self._pickled_work, self._blas_threads = pickled_work, blas_threads
        self._unpickling = threading.Lock()
        self._work: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[type[Job], tuple[bytes, int | None]]:
        return Job, (self._pickled_work, self._blas_threads)

    def __sizeof__(self) -> int:
        return len(self._pickled_work)

    def __call__(self, pickled_items: bytes) -> bytes:
        """A pickled `Done`, or InputError. Bytes, so that the scheduler needs no Counterplay."""
        try:
            work, items = self._unpickled(), pickle.loads(pickled_items)
            with _alone(self._blas_threads) if self._blas_threads else nullcontext():
                started = time.perf_counter()
                results = [work(item) for item in items]
                return pickle.dumps(Done(results, time.perf_counter() - started, code_checksum()))
        except InputError as error:
            return pickle.dumps(error)

    def _unpickled(self) -> Callable[[Any], Any]:
        # All of a worker's threads get their first batch at once, and each would make its own copy.
        with self._unpickling:
            if self._work is None:
                try:
                    self._work = pickle.loads(self._pickled_work)
                except ImportError as error:
                    raise InputError(
                        f"a worker cannot load the work ({error}). Install that there."
                    ) from None
            return self._work


@contextmanager
def _alone(blas_threads: int) -> Iterator[None]:
    with _whole_process, threadpool_limits(blas_threads, user_api="blas"):
        yield
