"""Numba compilation, set up once."""

import inspect
import logging
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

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
    try:
        compiled.enable_caching()  # In $NUMBA_CACHE_DIR, beside the source, or in the user's cache folder.
    except RuntimeError:
        _cache_in_temporary_folder(compiled)
    return cast(Function, compiled)


def _cache_in_temporary_folder(compiled: Any) -> None:
    usual = numba.config.CACHE_DIR
    try:
        numba.config.CACHE_DIR = str(_private_temporary_folder())
        compiled.enable_caching()
    except OSError, RuntimeError:
        logging.getLogger("counterplay").debug("No cache folder is writable; kernels compile on each run.")
    finally:
        numba.config.CACHE_DIR = usual


def _private_temporary_folder() -> Path:
    """A cache is code that gets run, so nobody else may have made this folder or be able to write in it."""
    user = os.geteuid() if hasattr(os, "geteuid") else None  # Windows has a temporary folder for each.
    folder = Path(tempfile.gettempdir()) / f"counterplay-kernels-{user or 0}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if user is not None and (
        found.st_uid != user or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077
    ):
        raise PermissionError(f"{folder} is not private")
    return folder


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
