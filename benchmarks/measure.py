"""Timing and printing that the suites share."""

import os
import statistics
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path

EXAMPLE = Path(str(resources.files("counterplay.assess") / "example"))
EXAMPLES = Path(__file__).parents[1] / "examples"
COUNTERPLAY = Path(sys.executable).with_name("counterplay")

# A child inherits its parent's peak memory, so a small process in between does the measuring.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=open(sys.argv[1], "w"))
kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1024 if sys.platform == "darwin" else 1)
print(time.perf_counter() - started, kilobytes / 1024)
"""


def coverage_file(corpus):
    return corpus / "coverage/layers/sigmahq_v4.4_attack19.json" if corpus else EXAMPLE / "coverage.csv"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def spread(values, digits=2):
    """The median, with the range."""
    low, middle, high = (
        f"{value:.{digits}f}" for value in (min(values), statistics.median(values), max(values))
    )
    return middle if len(values) == 1 else f"{middle} ({low} to {high})"


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def process(command, *, runs=5, warm=True, printed=os.devnull, **environment):
    """Seconds and peak megabytes of a whole process. `command` may be a function that gives it afresh."""

    def once():
        arguments = command() if callable(command) else command
        launch = [sys.executable, "-S", "-c", LAUNCHER, str(printed), *map(str, arguments)]
        ended = subprocess.run(launch, capture_output=True, text=True, env=os.environ | environment)
        if ended.returncode:
            raise RuntimeError(ended.stderr)
        return tuple(map(float, ended.stdout.split()))

    results = [once() for _ in range(runs + warm)][warm:]
    return spread([seconds for seconds, _ in results]), f"{max(memory for _, memory in results):.0f}"
