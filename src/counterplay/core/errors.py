"""The one error that bad input raises, and helpers that word it."""

import difflib
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

MOST_PROBLEMS_SHOWN = 10


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and, where known, the mend.

    A message writes a keyword argument in backticks, with its equals sign. The CLI prints that as its option.

    Attributes:
        problems: Each thing that is wrong.
        file: The file that they are in, if any.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems
        self.file: str | None = None

    def __str__(self) -> str:
        lines = list(self.problems[:MOST_PROBLEMS_SHOWN])
        if len(self.problems) > len(lines):
            lines.append(f"and {len(self.problems) - len(lines)} more problems")
        return "\n".join(f"{self.file}: {line}" if self.file else line for line in lines)


@contextmanager
def in_file(path: str | PathLike[str] | None) -> Iterator[None]:
    """Name `path` in any InputError from the block that names no file yet."""
    try:
        yield
    except InputError as error:
        if error.file is None and path:
            error.file = str(path)
        raise


class Problems:
    """Collects every problem of an input, so that one run shows all that needs mending."""

    def __init__(self) -> None:
        self._found: list[str] = []

    def __enter__(self) -> Problems:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._found:
            raise InputError(*self._found)

    def add(self, place: str, cause: str) -> None:
        self._found.append(f"{place}: {cause}")

    def add_unknown(self, place: str, kind: str, name: str, known: Iterable[str]) -> None:
        # Looking for a near match scans every name, so only do it for problems that will be shown.
        hint = did_you_mean(name, known) if len(self._found) < MOST_PROBLEMS_SHOWN else ""
        self.add(place, f"there is no {kind} {quoted(name)}.{hint}")

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Record an InputError from the block under `place`, and go on."""
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                self.add(place, problem)


def require_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    """Refuse a number outside [low, high], and NaN and infinity."""
    if not low <= value <= high or value == math.inf:
        allowed = f"{low:g} or more" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(
            f"{name} is {'negative: ' if value < 0 <= low else ''}{value}; it must be {allowed}."
        )


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {quoted(value)}; it must be {' or '.join(choices)}.")


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence, with a leading space, that suggests the nearest names; empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name[:200].casefold(), by_folded, n=3, cutoff=likeness)
    return f" Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?" if near else ""


def quoted(value: object, width: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def listed(items: Iterable[object], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def require_seed(seed: int | None) -> None:
    require_range("seed", seed or 0, 0, 2**63)
