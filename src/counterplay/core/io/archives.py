"""The files behind a path: itself, or all that a folder or a zip holds."""

import hashlib
import io
import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from counterplay.core.errors import InputError, in_file, quoted
from counterplay.core.io.files import (
    MAX_FILE_BYTES,
    StrPath,
    decode,
    gunzipped,
    opening,
    read_bytes,
    read_whole,
)

ZIP = b"PK\x03\x04"
MAX_MEMBERS = 200_000
# Collections of directory data shrink some tens of times. Deflate's own maximum is about 1,030.
MAX_EXPANSION = 300

Paths = StrPath | Iterable[StrPath]


class Member(NamedTuple):
    name: str  # its path, through any zip
    size: int  # as stored, and before any gzip is undone
    opener: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122, for speed

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with in_file(self.name), opening(), self.opener() as file:
            yield gunzipped(file)

    def head(self, size: int = 2**16) -> bytes:
        with self.opened() as stream:
            return stream.read(size)

    def data(self) -> bytes:
        with self.opened() as stream:
            return read_whole(stream, self.size)

    def text(self) -> str:
        with in_file(self.name):
            return decode(self.data())


def one_or_more(paths: Paths) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(dict.fromkeys(map(Path, paths)))
    if not listed:
        raise InputError("no file is named.")
    return listed


def name_of(path: StrPath) -> str:
    return Path(path).name or Path(path).resolve().name


def without_part(path: Path) -> tuple[Path, str]:
    """As in "book.xlsx#Detections" and "dettect.yaml#Linux servers"."""
    text = str(path)
    for mark in re.finditer("#", "" if os.path.lexists(path) else text):
        if os.path.lexists(text[: mark.start()]):
            return Path(text[: mark.start()]), text[mark.end() :]
    return path, ""


def digest_of(path: Path) -> str | None:
    """A file's SHA-256. A folder's is that of a line for each file, as sha256sum prints it."""
    with in_file(path), opening():
        if path.is_dir():
            lines = (
                f"{digest_of(file)}  {file.relative_to(path).as_posix()}\n" for file in files_under(path)
            )
            return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
        if not path.is_file():
            return None
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def members_of(path: Path) -> list[Member]:
    """In the order of their names, without hidden files. A workbook is one file, although it is a zip."""
    with in_file(path), opening():
        if not path.is_dir():
            return _in_file(path, may_be_zip=True)
        found = [member for file in files_under(path) for member in _in_file(file, _is_zip(file))]
        if not found:
            raise InputError("the folder is empty.")
        return found


def is_workbook(member: Member) -> bool:
    return member.head(len(ZIP)) == ZIP


def checked_zip(file: StrPath | IO[bytes], size: int, limit: int | None = None) -> zipfile.ZipFile:
    """Python stops each entry at the size that the zip declares, so the check needs no unpacking."""
    archive = zipfile.ZipFile(file)
    entries, limit = archive.infolist(), limit or most_unpacked(size)
    if len(entries) > MAX_MEMBERS:
        raise InputError(f"the zip holds more than the limit of {MAX_MEMBERS:,} files.")
    if sum(entry.file_size for entry in entries) > limit:
        raise InputError(f"it unpacks to more than the limit of {limit // 2**20:,} MB for a file like it.")
    for entry in entries:
        if entry.flag_bits & 1:
            raise InputError("the zip has a password. Unpack it, and name the folder.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{quoted(entry.filename)} is not packed by deflate. Unpack the zip yourself.")
    return archive


def most_unpacked(size: int) -> int:
    return max(MAX_FILE_BYTES, MAX_EXPANSION * size)


def _is_zip(file: Path) -> bool:
    return file.suffix.lower() == ".zip"


def _in_file(path: Path, may_be_zip: bool) -> list[Member]:
    with in_file(path), opening():
        size = (status := path.stat()).st_size
        if not stat.S_ISREG(status.st_mode):  # A pipe can be read only once.
            return [Member(str(path), size, partial(io.BytesIO, read_bytes(path)))]
        itself = Member(str(path), size, lambda: path.open("rb"))
        if not may_be_zip:
            return [itself]
        with path.open("rb") as file:
            if file.read(len(ZIP)) != ZIP:
                return [itself]
        archive = checked_zip(path, size)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return [itself]
        found = [
            Member(f"{path}/{entry.filename}", entry.file_size, partial(archive.open, entry))
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename)
            if not entry.is_dir() and not any(map(_is_hidden, entry.filename.split("/")))
        ]
        if not found:
            raise InputError("the zip is empty.")
        return found


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX")) and name not in (".", "..")


def files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        with in_file(error.filename), opening():
            raise error

    files: list[Path] = []
    visited = {folder.resolve()}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        # Links can lead back to a folder that was read.
        fresh = {Path(parent, name).resolve(): name for name in sorted(folders) if not _is_hidden(name)}
        folders[:] = [name for real, name in fresh.items() if real not in visited]
        visited.update(fresh)
        files += [file for name in names if not _is_hidden(name) and (file := Path(parent, name)).is_file()]
        if len(files) + len(visited) > MAX_MEMBERS:
            raise InputError(f"the folder holds more than the limit of {MAX_MEMBERS:,} files.")
    return sorted(files)
