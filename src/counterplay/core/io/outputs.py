"""Writing files: what a run may replace, and how it writes all of its files or none."""

import os
import re
import stat
import threading
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from counterplay.core.errors import InputError, in_file
from counterplay.core.io.archives import files_under, without_part
from counterplay.core.io.files import StrPath
from counterplay.core.io.seals import Kind, is_unedited

# Held while files are being replaced, so that Ctrl-C can wait for a write to end.
writing = threading.Lock()

Inputs = Iterable[StrPath | None]


def check_outputs(paths: Iterable[Path], kind: Kind, inputs: Inputs = (), *, force: bool = False) -> None:
    """Refuse, before the work starts, a place that cannot be written or whose file would be a loss."""
    inputs, claimed = list(inputs), set[str]()
    for path in paths:
        with in_file(path), _writing():
            if _is_stream(path):
                continue
            if (real := os.path.realpath(path)) in claimed:
                raise InputError("two outputs name this file. Give each its own.")
            claimed.add(real)
            require_writable(path)
            if not path.exists():
                continue
            is_ours = path.is_file() and is_unedited(path, kind)
            if _is_input(path, inputs, is_ours):
                raise InputError("writing here would overwrite an input. Choose another file.")
            if not is_ours and not force:
                raise InputError(
                    f"this file exists, and it is not {kind} just as Counterplay wrote it. "
                    "Choose another place, or pass `force=True` to replace it."
                )


def remove_if_ours(path: Path, kind: Kind, inputs: Inputs) -> None:
    """Remove an earlier run's output that this run has made stale."""
    with suppress(OSError):
        if path.is_file() and is_unedited(path, kind) and not _is_input(path, inputs, is_ours=True):
            path.unlink()


def _is_input(path: Path, inputs: Inputs, is_ours: bool) -> bool:
    for given in filter(None, inputs):
        source = without_part(Path(given))[0]
        files = files_under(source) if os.path.isdir(source) else [source]  # noqa: PTH112
        # Among a folder's several files, no reader takes one of our own outputs.
        if (len(files) == 1 or not is_ours) and any(os.path.exists(at) and path.samefile(at) for at in files):  # noqa: PTH110
            return True
    return False


def require_writable(path: Path) -> None:
    """Try the place before long work, which a failed write would lose."""
    with in_file(path), _writing(), writing:
        real = Path(os.path.realpath(path))
        # Work that is then refused must leave no new folder behind.
        first_new = next(at for at in (real, *real.parents) if os.path.lexists(at.parent))
        with _staged(first_new, b"", is_private=True):
            pass


def write_atomically(contents: Mapping[Path, str | bytes], *, is_private: bool = False) -> None:
    """Write every file in full beside its place, and only then move them all in.

    A link, a pipe or a device is written through. `is_private` keeps the files from other users.
    """
    files = {
        path: data.encode(errors="replace") if isinstance(data, str) else data
        for path, data in contents.items()
    }
    streams = {path: files.pop(path) for path in list(files) if _is_stream(path) or path.is_block_device()}
    with writing, ExitStack() as stack:
        moves = {}
        for path, data in files.items():
            with in_file(path), _writing():
                moves[path] = stack.enter_context(_staged(Path(os.path.realpath(path)), data, is_private))
        for path, move_in in moves.items():
            with in_file(path), _writing():
                move_in()
    for path, data in streams.items():  # A pipe waits for its reader, so Ctrl-C must not wait for it.
        with in_file(path), _writing(), _opened_stream(path) as stream:
            stream.write(data)


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout stands for."""
    if found := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path.as_posix()):
        return int(found[1])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(path.as_posix())


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def _opened_stream(path: Path) -> IO[bytes]:
    # Opened again by name, a redirected standard output would be written from its start twice.
    number = _descriptor(path)
    return path.open("wb") if number is None else open(number, "wb", closefd=False)


@contextmanager
def _staged(path: Path, data: bytes, is_private: bool) -> Iterator[Callable[[], None]]:
    """Yields the step that moves the file in. Where the system can, it has no name until then."""
    if os.path.lexists(path) and not (path.is_file() or path.is_block_device()):
        raise InputError("cannot write here: it exists and is not a file. Choose another place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".counterplay-{zlib.crc32(os.fsencode(path.name)):08x}-"
    temporary = path.with_name(f"{prefix}{uuid.uuid4().hex}.tmp")
    kept = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    mode = (0o666 if kept is None else kept) & (0o700 if is_private else 0o777)

    def move_in() -> None:
        if not file.closed:
            # Python asks the system to follow this link only when it is given a folder's descriptor.
            os.link(f"/proc/self/fd/{file.fileno()}", temporary, src_dir_fd=file.fileno())
        if kept is not None:
            temporary.chmod(mode)  # It was created under the umask.
        temporary.replace(path)
        for left_by_a_killed_run in path.parent.glob(f"{prefix}*.tmp"):
            left_by_a_killed_run.unlink(missing_ok=True)

    nameless = _nameless_file(path.parent, mode)
    try:
        with nameless or open(temporary, "xb", opener=lambda at, how: os.open(at, how, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if not nameless:
                file.close()  # Windows cannot move an open file.
            yield move_in
    finally:
        with suppress(OSError):
            temporary.unlink()


def _nameless_file(folder: Path, mode: int) -> IO[bytes] | None:
    """A killed run leaves nothing of it. Only Linux has such files, and not on every file system."""
    with suppress(AttributeError, OSError):
        if Path("/proc/self/fd").is_dir():
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "wb")  # noqa: PTH123
    return None


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}. Choose another place.") from None
