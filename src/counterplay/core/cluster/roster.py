"""Which of a cluster's workers can take work. They may come and go during a run."""

import time
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any

from counterplay.core.cluster.worker import code_checksum, describe
from counterplay.core.errors import InputError, listed
from counterplay.core.extras import how_to_install

if TYPE_CHECKING:
    from counterplay.core.cluster.link import Link

POLL_SECONDS, CHECK_SECONDS = 0.5, 10.0
# How long there may be no worker: at the start, and later, when a dead one may be about to restart.
FIRST_WAIT_SECONDS, LATER_WAIT_SECONDS = 3.0, 30.0
SAME_EVERYWHERE = "Install the same Counterplay on every worker, and restart them."


def require_same_code(code: str, worker: str = "a worker") -> None:
    if code != code_checksum():
        raise InputError(f"{worker} has a different Counterplay, so results could differ. {SAME_EVERYWHERE}")


class Roster:
    def __init__(self, link: Link, learn_modules: tuple[str, ...]) -> None:
        self._link, self._learn_modules = link, learn_modules
        self._checks: dict[str, Future[Any]] = {}
        self._ready: dict[str, int] = {}
        self._next_poll = 0.0
        self._empty_since: float | None = None
        self._await_first_workers()

    def threads(self) -> dict[str, int]:
        """Of each worker that has passed its check."""
        if time.monotonic() >= self._next_poll:
            self._poll()
        if self._empty_since is not None and time.monotonic() > self._empty_since + LATER_WAIT_SECONDS:
            raise InputError(
                f"the scheduler at {self._link.address} has lost all its workers. "
                "Start some, and repeat the command."
            )
        return self._ready

    def _await_first_workers(self) -> None:
        deadline = time.monotonic() + FIRST_WAIT_SECONDS
        while not self._link.threads() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 5)
        self._poll()
        wait(self._checks.values(), CHECK_SECONDS)
        self._poll()
        if not self._ready:
            address = self._link.address
            raise InputError(
                f"the scheduler at {address} has no workers{' that answer' * bool(self._checks)}. "
                f"Start one with `dask worker {address}`."
            )

    def _poll(self) -> None:
        present = self._link.threads()
        self._checks = {
            worker: self._checks.get(worker) or self._link.ask(worker, describe, self._learn_modules)
            for worker in present
        }
        self._ready = {worker: threads for worker, threads in present.items() if self._has_passed(worker)}
        now = time.monotonic()
        self._next_poll = now + POLL_SECONDS
        self._empty_since = None if self._ready else self._empty_since or now

    def _has_passed(self, worker: str) -> bool:
        check = self._checks[worker]
        # A worker that cannot be reached is passed over. The scheduler will drop it.
        if not check.done() or check.exception() or isinstance(answer := check.result(), OSError):
            return False
        if isinstance(answer, Exception):
            raise InputError(f"the worker {worker} cannot load Counterplay ({answer}). {SAME_EVERYWHERE}")
        code, missing = answer
        require_same_code(code, f"the worker {worker}")
        if missing:
            raise InputError(f"the worker {worker} lacks {listed(missing)}. {how_to_install('learn')}")
        return True
