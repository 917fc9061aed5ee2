"""Printing. Results go to standard output; notes and progress go to standard error.

Rich is imported where it is used, which keeps `--help` quick.
"""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from counterplay.core.progress import Progress
from counterplay.core.text import printable

QUIET_SECONDS, SECONDS_BETWEEN_LINES = 2.0, 5.0
PIPED_WIDTH = 140
KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")
OPTION_OF = {
    "threats": "threat",
    "platforms": "platform",
    "entries": "entry",
    "targets": "target",
    "incidents": "flows",
}


def with_options(message: str) -> str:
    """The API's messages name keyword arguments, as in `scale='count'`. Here that is --scale count."""

    def option(found: re.Match[str]) -> str:
        value = found[2].strip("'")
        name = "--" + OPTION_OF.get(found[1], found[1]).replace("_", "-")
        return name if value in ("", "True") else f"{name} {value}"

    return KEYWORD.sub(option, message)


def say(text: str) -> None:
    print(printable(with_options(text)), file=sys.stderr, flush=True)


def line(text: str = "") -> None:
    print(printable(text).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" marks a column of numbers."""
    from rich.console import Console
    from rich.table import Table

    drawn = Table(box=None, pad_edge=False)
    for header in headers:
        drawn.add_column(
            header.removeprefix(">"), justify="right" if header.startswith(">") else "left", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*map(printable, row))
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else PIPED_WIDTH
    )
    for rendered in console.render_lines(drawn, pad=False):
        line("".join(segment.text for segment in rendered).rstrip())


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
