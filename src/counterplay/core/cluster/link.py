"""The connection to a Dask scheduler. This is the only module that imports Dask.

Dask's blocking client can wait for ever, on a port that stays silent or on a result whose workers have
gone. So its asynchronous client runs in a thread of our own, and every wait for it can have a limit.
"""

import asyncio
import logging
import operator
import pickle
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from io import BytesIO
from typing import Any

import cloudpickle
import dask.config
import distributed
from dask.task_spec import Task

from counterplay.core.errors import InputError

CONNECT_SECONDS, CHECK_SECONDS, ANSWER_SECONDS, CLOSE_SECONDS = 5.0, 10.0, 30.0, 1.0


class Link:
    def __init__(self, address: str) -> None:
        self.address, self._closing = address, asyncio.Event()
        self._client: Any = None
        running: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(running)], daemon=True)
        self._thread.start()
        self._loop = running.result()

    def open(self) -> None:
        try:
            self._start(self._connect()).result(CONNECT_SECONDS)
        except Exception as error:  # Whatever else listens on that port can make Dask raise anything.
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"no Dask scheduler answers at {self.address}{f' ({cause})' if cause else ''}. "
                "Check the address, or start one with `dask scheduler`."
            ) from None

    def close(self) -> None:
        """The scheduler then drops all the tasks of this connection."""

        def is_not_ours(record: logging.LogRecord) -> bool:
            return record.thread != self._thread.ident

        # Dask logs a traceback when its attempt to reconnect is cut short.
        (log := logging.getLogger("distributed.client")).addFilter(is_not_ours)
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(2 * CLOSE_SECONDS)
        log.removeFilter(is_not_ours)

    def threads(self) -> dict[str, int]:
        """By worker's address."""

        async def ask() -> dict[str, int]:
            return dict(await self._client.nthreads())

        return self.result_of(self._start(ask()))

    def ask_workers(self, question: Callable[[], object]) -> dict[str, object]:
        """Call a quick function on each worker, however busy it is. An error is returned, not raised.

        A worker that cannot be reached is left out. The scheduler will drop it.
        """
        answers: dict[str, object] = {}

        async def ask(worker: str) -> None:
            with suppress(OSError):
                asking = self._client.run(question, workers=[worker], on_error="return")
                answers.update(await asyncio.wait_for(asking, CHECK_SECONDS))

        for asked in [self._start(ask(worker)) for worker in self.threads()]:
            self.result_of(asked)
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def share(self, value: object) -> object:
        """A handle for `submit`. As a task, unlike scattered data, it outlives the workers that hold it."""
        pickled = _pickled(value)

        async def share() -> object:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                return self._client.submit(BytesIO, pickled, pure=False)

        return self.result_of(self._start(share()))

    def submit(self, task: Callable[[BytesIO, bytes], bytes], shared: object, items: object) -> Future[bytes]:
        """Call `task` with the pickles of the shared value and of `items`, on the worker that Dask picks."""
        # The scheduler unpickles what it is sent, but only a worker can load our function.
        arguments = Task(None, pickle.loads, _pickled(task)), shared, _pickled(items)

        async def submit() -> bytes:
            # Dask queues a data producer for the least busy worker. Any other task it would send to a
            # worker that holds the shared value already, and leave the others idle.
            return bytes(
                await self._client.submit(operator.call, *arguments, pure=False, _data_producer=True)
            )

        return self._start(submit())

    def result_of[Value](self, future: Future[Value]) -> Value:
        # Dask would spend all this time on reconnecting, though a new connection has none of our tasks.
        deadline = time.monotonic() + ANSWER_SECONDS
        while not future.done() and self._client.status == "running" and time.monotonic() < deadline:
            wait([future], 0.1)
        try:
            return future.result(0)
        except distributed.KilledWorker:
            raise InputError(
                f"workers of {self.address} died again and again on one task. "
                "See their logs: they may need more memory."
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise InputError(
                f"the connection to the scheduler at {self.address} is lost. "
                "Repeat the command when it is back."
            ) from None

    def _start[Value](self, coroutine: Coroutine[Any, Any, Value]) -> Future[Value]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _connect(self) -> None:
        client: Any = distributed.Client
        self._client = client(self.address, asynchronous=True, set_as_default=False, timeout=ANSWER_SECONDS)
        await self._client

    async def _serve(self, running: Future[asyncio.AbstractEventLoop]) -> None:
        running.set_result(asyncio.get_running_loop())
        await self._closing.wait()
        if self._client is not None:
            with suppress(OSError):
                await asyncio.wait_for(self._client.close(), CLOSE_SECONDS)


def _pickled(value: object) -> bytes:
    """Lambdas too, such as a user's reward terms."""
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"the inputs cannot be sent to a cluster: {error}.") from None
