"""Reading within limits, and checking a stored file's format and version."""

import gzip
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import msgspec
import rtoml

from counterplay.core.errors import InputError, quoted

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 256 * 2**20
MAX_DEPTH = 100  # of nesting


def read_text(path: StrPath) -> str:
    """The text of a file, plain or gzipped."""
    return decode(read_bytes(path))


def read_bytes(path: StrPath) -> bytes:
    with opening(), Path(path).open("rb") as file:
        return read_whole(gunzipped(file), Path(path).stat().st_size)


def gunzipped(file: Any) -> IO[bytes]:
    is_packed = hasattr(file, "peek") and file.peek(2).startswith(b"\x1f\x8b")
    return cast(IO[bytes], gzip.GzipFile(fileobj=file) if is_packed else file)


def read_whole(stream: IO[bytes], stored_size: int) -> bytes:
    # Asking for the limit at once would reserve that much memory for each small file.
    data = bytearray()
    while max(stored_size, len(data)) <= MAX_FILE_BYTES:
        if not (block := stream.read(max(stored_size, 2**16))):
            return bytes(data)
        data += block
    raise InputError(f"the file holds more than the limit of {MAX_FILE_BYTES // 2**20} MB.")


@contextmanager
def opening() -> Iterator[None]:
    """Word the errors of reading a file."""
    try:
        yield
    except FileNotFoundError as error:
        mend = "Name the folder, with no *" if "*" in str(error.filename) else "Check the path"
        raise InputError(f"there is no such file. {mend}.") from None
    except IsADirectoryError:
        raise InputError("this is a folder. Name a file.") from None
    except (
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        zipfile.BadZipFile,
        NotImplementedError,
        UnicodeError,
    ) as error:
        raise InputError(f"the packed data is truncated or damaged ({error}). Fetch it again.") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}.") from None


def decode(data: bytes) -> str:
    return decode_with_notes(data)[0]


def decode_with_notes(data: bytes) -> tuple[str, tuple[str, ...]]:
    """The text, and a note where its encoding had to be assumed."""
    from bs4 import UnicodeDammit  # It takes as long to load as NumPy, and our own JSON does not need it.

    # A byte-order mark, then UTF-8, then Excel's default. Statistical guessing misreads short, valid UTF-8.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if "\0" in text:
        raise InputError(
            "this is a binary file, not text. Save a workbook as XLSX with no password, or as CSV."
        )
    if not text.strip():
        raise InputError("the file is empty.")
    lost = ", and bytes that do not fit it were lost" * decoded.contains_replacement_characters
    note = f"The encoding {encoding} was assumed{lost}. If names look wrong, save the file as UTF-8."
    is_assumed = decoded.contains_replacement_characters or not encoding.startswith("utf")
    return text.replace("\r\n", "\n").replace("\r", "\n"), (note,) * is_assumed


def parse_json(text: str | bytes, lines_before: int = 0) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        cause = (
            "the JSON ends early: the file is truncated" if cut else f"this is not valid JSON ({error.msg})"
        )
        raise InputError(f"line {lines_before + error.lineno}, column {error.colno}: {cause}.") from None
    except UnicodeError:
        raise InputError("this is not JSON, nor any text in UTF-8.") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply (the limit is about 900 levels).") from None
    except ValueError:
        raise InputError("the JSON holds a number with thousands of digits.") from None


def parse_json_lines(text: str) -> list[Any]:
    """The document on each line of NDJSON, or the one document of plain JSON."""
    if not re.match(r"\s*+\{.*\}[ \t]*+\n\s*+\{", text):
        return [parse_json(text)]
    return [parse_json(line, at) for at, line in enumerate(text.split("\n")) if line.strip()]


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return rtoml.loads(text)
    except ValueError as error:
        if "recursion" in str(error):
            raise InputError("the TOML is nested too deeply (the limit is 80 levels).") from None
        mend = " Put a path with backslashes in single quotes." * ("\\" in text)
        raise InputError(f"this is not valid TOML, or it is truncated: {error}.{mend}") from None


def convert[Record](document: object, record: type[Record]) -> Record:
    """Check parsed JSON or TOML against a typed record. Numbers written as text are accepted."""
    try:
        return msgspec.convert(document, record, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{str(error).replace('`$.', '`')}.") from None


def stamped(name: str, version: int, record: object) -> dict[str, Any]:
    """A record as plain data that names its format and version."""
    return {"format": name, "version": version, **msgspec.to_builtins(record)}


def check_format(document: object, name: str, version: int) -> dict[str, Any]:
    """The body of a file of ours, once it is known to be of format `name` and no newer than `version`."""
    if not isinstance(document, dict) or str(document.get("format")).strip().casefold() != name:
        found = document.get("format") if isinstance(document, dict) else None
        cause = f"its format is {quoted(found)}" if found else "it names no format"
        raise InputError(f'this is not a {name} file: {cause}. It must hold format "{name}" and a version.')
    if str(document.get("version")).removesuffix(".0") not in map(str, range(1, version + 1)):
        raise InputError(
            f"version is {quoted(document.get('version'))}, and this release reads {name} up to version "
            f"{version}. Mend the version, or upgrade Counterplay."
        )
    return {key: value for key, value in document.items() if key not in ("format", "version", "seal")}
