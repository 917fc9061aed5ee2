"""Numba compilation, set up once.

Numba's cache misses edits to a callee in another file, so a kernel's whole call graph stays in one file.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, release the GIL in it, and cache it on disk."""
    return _compile(function, counts_references=True)


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so needs no reference counts.

    Numba cannot always prune the counts on arrays handed to helpers, which slows a tight loop tenfold.
    """
    return _compile(function, counts_references=False)


def _compile(function: Function, *, counts_references: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=counts_references)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        logging.getLogger("counterplay").debug("No cache folder is writable; kernels compile on each run.")
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@cache
def _announce_compiling() -> None:
    logging.getLogger("counterplay").info("Compiling kernels for this machine; later runs reuse them.")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("counterplay."):
            _announce_compiling()

    def on_end(self, _ended: Any) -> None:
        """Numba requires this hook."""


event.register("numba:compile", _CompileNotice())
