"""Checks around a command: what it may overwrite, and what fails a team's CI."""

import os
from pathlib import Path

import typer

from counterplay.cli.terminal import say
from counterplay.core.errors import InputError, require_range
from counterplay.core.text import percent

CHECK_FAILED = 1  # the exit code


def check_output(out: Path, *inputs: Path | str | None) -> None:
    from counterplay.core.archives import without_part
    from counterplay.core.files import require_writable

    for given in filter(None, inputs if out.exists() else ()):
        source = without_part(Path(given))[0]
        # Which files of a folder are inputs is not known yet.
        if os.path.exists(source) and (out.samefile(source) or source.samefile(out.absolute().parent)):  # noqa: PTH110
            raise InputError(f"{out}: writing here would overwrite an input. Choose another file.")
    require_writable(out)


def exports(*inputs: Path | str | None, **files: Path | None) -> dict[str, Path]:
    """Those that are asked for, once each is known to be safe to write."""
    asked = {format_: path for format_, path in files.items() if path}
    for path in asked.values():
        check_output(path, *inputs)
    return asked


def check_threshold(most: float | None) -> None:
    require_range("--fail-above", most or 0, 0, 1)


def fail_if_above(unseen: float, most: float | None) -> None:
    if most is not None and unseen > most * (1 + 1e-9):
        say(f"Failed: {percent(unseen, 4)} of attacks go unseen, which is above {percent(most, 4)}.")
        raise typer.Exit(CHECK_FAILED)
