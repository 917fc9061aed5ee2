"""Checks around a command: what it may overwrite, and what fails a team's CI."""

from pathlib import Path

import typer

from counterplay.cli.terminal import say
from counterplay.core.errors import require_range
from counterplay.core.io.outputs import Inputs, check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.text import percent

CHECK_FAILED = 1  # the exit code


def exports(kind: Kind, inputs: Inputs, force: bool, **files: Path | None) -> dict[str, Path]:
    """Those that are asked for, once each is known to be safe to write."""
    asked = {format_: path for format_, path in files.items() if path}
    check_outputs(asked.values(), kind, inputs, force=force)
    return asked


def check_threshold(most: float | None) -> None:
    require_range("--fail-above", most or 0, 0, 1)


def is_above(unseen: float, most: float | None) -> bool:
    return most is not None and unseen > most * (1 + 1e-9)


def fail_if_above(unseen: float, most: float | None) -> None:
    if most is not None and is_above(unseen, most):
        say(f"Failed: the mean share of unseen attacks is {percent(unseen, 4)}, above {percent(most, 4)}.")
        raise typer.Exit(CHECK_FAILED)
