"""Printing. Results go to standard output; notes and progress go to standard error.

Rich is imported where it is used, which keeps `--help` quick.
"""

import json
import logging
import shutil
import sys
import time
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from textwrap import wrap

import msgspec

from counterplay.core.options import with_options
from counterplay.core.progress import Progress
from counterplay.core.text import printable

QUIET_SECONDS, SECONDS_BETWEEN_LINES = 2.0, 5.0
PIPED_WIDTH = 140


def say(text: str) -> None:
    print(printable(with_options(text)), file=sys.stderr, flush=True)


def line(text: str = "") -> None:
    print(printable(text).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" marks a column of numbers.

    Rich would take longer to lay out ATT&CK's 700 techniques than all the rest of `coverage show`.
    """
    from rich.cells import cell_len

    cells = [[header.removeprefix(">") for header in headers], *([*map(printable, row)] for row in rows)]
    cells = [row + [""] * (len(headers) - len(row)) for row in cells]
    widths = [max(map(cell_len, "\n".join(column).split("\n"))) for column in zip(*cells, strict=True)]
    room = (shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPED_WIDTH) - 2 * (
        len(widths) - 1
    )
    # The widest columns give way, and their cells wrap.
    most = bisect(range(1, max(room, 1) + 1), room, key=lambda most: sum(min(at, most) for at in widths)) or 1
    widths = [min(width, most) for width in widths]
    for row in cells:
        wrapped = (
            [
                part
                for text in cell.split("\n")
                for part in (wrap(text, width, break_on_hyphens=False) if cell_len(text) > width else [text])
            ]
            for cell, width in zip(row, widths, strict=True)
        )
        for parts in zip_longest(*wrapped, fillvalue=""):
            padded = (
                (" " * (width - cell_len(part)), part)[:: 1 if header.startswith(">") else -1]
                for part, width, header in zip(parts, widths, headers, strict=True)
            )
            line("  ".join(map("".join, padded)).rstrip())


def and_more(hidden: int) -> None:
    if hidden > 0:
        line(f"and {hidden:,} more; --json lists them all.")


def say_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        say(f"Note: {note}")


def show(result: object, notes: Iterable[str], as_json: bool, for_people: Callable[[], None]) -> None:
    say_notes(notes)
    if as_json:
        print(json.dumps(msgspec.to_builtins(result), allow_nan=False))
    else:
        for_people()


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress_shown() -> Iterator[Progress]:
    """A bar in a terminal; elsewhere a line now and then, once the work has proved long."""
    logger = logging.getLogger("counterplay")
    logger.setLevel(logging.INFO)
    logger.addHandler(notices := _Notices())
    try:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress as ProgressBar, TextColumn, TimeElapsedColumn

            columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
            with ProgressBar(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            ) as bar:
                task = bar.add_task("Working", total=1)
                yield lambda what, share: bar.update(task, description=what, completed=min(share, 0.999))
        else:
            yield _progress_lines()
    finally:
        logger.removeHandler(notices)


def _progress_lines() -> Progress:
    due = time.monotonic() + QUIET_SECONDS

    def report(what: str, share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            say(f"{what}: {min(share, 1):.0%}")
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    return report
