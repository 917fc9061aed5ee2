"""Where compiled kernels are kept. A cache only saves time, so no fault in it may end a run."""

import logging
import os
import pickle
import stat
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache


def cache_for(function: Callable[..., Any]) -> object:
    """In $NUMBA_CACHE_DIR, beside the source, in the user's cache folder or in a temporary one."""
    with suppress(RuntimeError):  # None of Numba's folders is writable.
        return _HealingCache(function)
    usual = numba.config.CACHE_DIR
    try:
        numba.config.CACHE_DIR = str(_private_temporary_folder())
        return _HealingCache(function)
    except OSError, RuntimeError:
        logging.getLogger("counterplay").debug("No cache folder is writable; kernels compile on each run.")
        return NullCache()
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


class _HealingCache(FunctionCache):  # type: ignore[misc]
    """What cannot be loaded is compiled again and replaced. What cannot be saved is used all the same."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()  # Saving reads the index first, so it has to be sound.
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # The disk is full or read-only, perhaps under a damaged index.
            _announce_unsaved()


class _SealedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba runs whatever its index points to, so each data file gets a checksum and says what it holds.

    Damaged machine code still unpickles. And Numba writes the index first, so after a failed write it points
    to the code of an older source, or of other argument types.
    """

    def save(self, key: object, data: object) -> None:
        content = self._dump((self._label(key), data))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: object) -> object:
        if (sealed := super().load(key)) is None:
            return None
        checksum, content = sealed
        if zlib.crc32(content) != checksum:
            return None
        label, data = pickle.loads(content)
        return data if label == self._label(key) else None

    def _label(self, key: object) -> object:
        return self._version, self._source_stamp, key


@cache
def _announce_unsaved() -> None:
    logging.getLogger("counterplay").info(
        "Compiled kernels cannot be saved, so the next run compiles again. "
        "Free some disk space, or name another folder in NUMBA_CACHE_DIR."
    )
