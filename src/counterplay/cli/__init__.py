"""The command line: each command parses, calls the public API, and prints."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import typer

from counterplay.cli import assess, attack, chains, coverage, decoys, diff, net, reproduce
from counterplay.cli.terminal import say
from counterplay.core.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130
SHOW_CURSOR = "\x1b[?25h"

app = typer.Typer(
    help="Where the next unit of defence should go. Start with: counterplay demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (assess.demo, assess.assess, diff.diff, assess.report):
    app.command()(command)
for module in (attack, coverage, chains, net, decoys, reproduce):
    app.add_typer(module.app)


def run(arguments: list[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    try:
        app(arguments, prog_name="counterplay")
    except InputError as error:
        say(f"Error: {error}")
        return BAD_INPUT
    except SystemExit as ended:
        return ended.code if isinstance(ended.code, int) else 1
    return 0


def main() -> None:
    gc.set_threshold(50_000)  # A large network is millions of small objects, and none is garbage.
    # Compiled code cannot be interrupted, so the command runs in a thread and this one waits for Ctrl-C.
    command = ThreadPoolExecutor(1).submit(run)
    try:
        while not wait([command], timeout=0.1).done:
            pass
    except KeyboardInterrupt:
        from counterplay.core.outputs import writing

        with writing:
            print(f"{SHOW_CURSOR if sys.stderr.isatty() else ''}\nStopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)
    gc.freeze()  # Otherwise Python spends half a second at exit on collecting what Numba has built.
    sys.exit(command.result())
