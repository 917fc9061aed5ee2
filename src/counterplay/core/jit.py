"""Numba compilation, set up once."""

import inspect
import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from counterplay.core.kernel_cache import cache_for

_homes: set[str] = set()  # the modules that hold compiled code


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, release the GIL in it, and cache it on disk."""
    return _compile(function, counts_references=True)


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates nothing, and so needs no reference counts.

    Numba cannot always prune the counts on arrays handed to helpers, which slows a tight loop tenfold.
    """
    return _compile(function, counts_references=False)


def _compile[Function: Callable[..., Any]](function: Function, *, counts_references: bool) -> Function:
    _homes.add(function.__module__)
    # Numba's cache misses edits to a callee in another file. It names its files after the function.
    function.__qualname__ += f"_{_imported_kernels_checksum(function.__module__):08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=counts_references)(
        function
    )
    compiled._cache = cache_for(function)  # `enable_caching` offers no choice of class.
    return cast(Function, compiled)


def specialised[Function: Callable[..., Any]](compiled: Function, *arguments: object) -> Function:
    """The kernel's code for arguments of just these types. It spares each call 8 us of finding the types."""
    return cast(Function, cast(Any, compiled).compile(tuple(map(numba.typeof, arguments))))


@cache
def _imported_kernels_checksum(module: str) -> int:
    """A checksum of the source of every module from which `module` takes compiled functions."""
    names = vars(sys.modules[module]).values()
    sources = {
        item.__module__ for item in names if inspect.isfunction(item) or numba.extending.is_jitted(item)
    }
    checksum = 0
    for home in sorted(sources & _homes - {module}):
        source = Path(inspect.getfile(sys.modules[home])).read_bytes()
        checksum = zlib.crc32(source, checksum ^ _imported_kernels_checksum(home))
    return checksum


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that allocates nothing, and is compiled into each kernel that calls it."""
    _homes.add(function.__module__)
    options = {"forceinline": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.extending.register_jitable(**options)(function))


def pasted[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that Numba pastes into each caller before compiling. It suits one hot loop."""
    _homes.add(function.__module__)
    return cast(Function, numba.njit(inline="always")(function))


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
