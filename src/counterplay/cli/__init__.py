"""The command line: each command parses, calls the public API, and prints."""

import atexit
import gc
import os
import sys
import traceback
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import typer

from counterplay.cli import assess, attack, coverage, diff
from counterplay.cli.chains import commands as chains
from counterplay.cli.decoys import commands as decoys
from counterplay.cli.net import commands as net
from counterplay.cli.reproduce import commands as reproduce
from counterplay.cli.terminal import say
from counterplay.core.errors import InputError

# 1 means that a check failed. 70 is EX_SOFTWARE, and the last two are a shell's for SIGINT and SIGPIPE.
BAD_INPUT, CRASHED, INTERRUPTED, PIPE_CLOSED = 2, 70, 130, 141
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
        return _exit_code(arguments)
    except BrokenPipeError:  # The reader has seen enough, as with `| head`.
        return PIPE_CLOSED
    except Exception as fault:
        with suppress(Exception):  # Memory or standard error may be what failed.
            say("".join(traceback.format_exception(fault)))
        with suppress(Exception):
            say("This is a fault of Counterplay. Please report it, with the command and the lines above.")
        return CRASHED


def _exit_code(arguments: list[str] | None) -> int:
    code = 0
    try:
        app(arguments, prog_name="counterplay")
    except InputError as error:
        say(f"Error: {error}")
        code = BAD_INPUT
    except SystemExit as ended:
        # Typer turns a closed pipe and any EOFError into an exit with 1.
        cause = ended.__context__
        if isinstance(cause, BrokenPipeError | typer.Abort):
            raise (cause.__cause__ or cause)  # noqa: B904  (`from` would replace the fault's own cause)
        if not isinstance(ended.code, int):
            raise RuntimeError(f"a library ended the run: {ended.code}") from ended
        code = ended.code
    if sys.stdout:
        sys.stdout.flush()
    return code


def main() -> None:
    gc.set_threshold(50_000)  # A large network is millions of small objects, and none is garbage.
    # Python would spend half a second on taking apart what Numba has built. Exit handlers run from the last
    # to the first, so this one leaves once the libraries' own are done.
    running: Future[int]
    atexit.register(lambda: _leave(running.result()))
    # Compiled code cannot be interrupted, so the command runs in a thread and this one waits for Ctrl-C.
    running = ThreadPoolExecutor(1).submit(run)
    try:
        while not wait([running], timeout=0.1).done:
            pass
    except KeyboardInterrupt:
        from counterplay.core.io.outputs import writing

        with writing:
            print(f"{SHOW_CURSOR if sys.stderr.isatty() else ''}\nStopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)
    sys.exit(running.result())


def _leave(code: int) -> None:
    """`gc.freeze` is as quick, but then extension modules report all that is frozen as leaked."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
