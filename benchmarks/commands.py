"""Every command as a whole process, cold and warm, beside the API calls under it."""

import gzip
import json
import shlex
import sys
import threading
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from unittest.mock import patch

from benchmarks.cases import cases, make_inputs, reproductions
from benchmarks.measure import COUNTERPLAY, heading, process, row, timed
from benchmarks.networks import SHAPES, make_network

SEED = 2027
PEER = "import sys; from mitreattack.stix20 import MitreAttackData; MitreAttackData(sys.argv[1])"
LONG_SECONDS = 4  # A command that takes longer is run once.
OUTPUTS = count()
COLUMNS = ("Command", "Input", "First run", "Seconds", "Peak MB", "API, seconds")


def run(corpus, scratch):
    with chdir(scratch), patch.dict("os.environ", COUNTERPLAY_CACHE=str(scratch / "downloads")):
        make_inputs(corpus)
        heading("Every command", *COLUMNS)
        for number, case in enumerate(cases(corpus)):
            _measure(case, scratch / f"kernels{number}")
        _shapes()
        if corpus:
            _bundle(corpus)


def run_reproductions(corpus, scratch):
    heading("The papers", *COLUMNS)
    with chdir(scratch):
        for case in reproductions(corpus):
            _measure(case, scratch)


def _measure(case, empty_cache):
    """Each run gets a fresh output, as some commands would otherwise resume."""

    def whole(runs, **environment):
        return process(
            lambda: [COUNTERPLAY, *shlex.split(case.command.format(out=_fresh()))],
            runs=runs,
            warm=False,
            **environment,
        )

    cold = whole(1, NUMBA_CACHE_DIR=str(empty_cache))[0] if case.is_first else ""
    api = (
        [timed(partial(case.call, _fresh()))[0] for _ in range(1 + case.is_first)][-1] if case.call else None
    )
    warm = whole(3 if (api or 0) < LONG_SECONDS and case.is_quick else 1)
    row(
        f"`{case.name}`",
        case.input,
        cold,
        *warm,
        "" if api is None else f"{api:.2g}" if api < 10 else f"{api:.0f}",
    )


def _fresh():
    return f"out{next(OUTPUTS)}"


def _shapes():
    heading("`assess` on 300 nodes", "Network", "Seconds", "Peak MB", "Imperfect: seconds", "Peak MB")
    for shape in SHAPES:
        figures = []
        for imperfect in (False, True):
            Path("shape.json").write_text(
                json.dumps(make_network(shape, 300, seed=SEED, imperfect=imperfect))
            )
            command = [COUNTERPLAY, "assess", "--coverage", "layer", "--network", "shape.json"]
            figures += process(command, runs=3, warm=False)
        row(shape, *figures)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def _bundle(corpus):
    Path("bundle.json").write_bytes(gzip.decompress((corpus / "attack/enterprise-18.1.json.gz").read_bytes()))
    index = {"collections": [{"name": "Enterprise", "versions": [{"version": "18.1", "url": "bundle.json"}]}]}
    Path("index.json").write_text(json.dumps(index))
    heading("Enterprise v18.1's bundle, whole process", "Program", "Seconds", "Peak MB")
    row(
        "`attack info --attack`", *process([COUNTERPLAY, "attack", "info", "--attack", "bundle.json"], runs=3)
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), _Quiet) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/index.json"
        try:
            row(
                "`attack update`, from a local server",
                *process([COUNTERPLAY, "attack", "update", "--url", url], runs=3, no_proxy="127.0.0.1"),
            )
        finally:
            server.shutdown()
    row("mitreattack-python, loading it", *process([sys.executable, "-c", PEER, "bundle.json"], runs=1))
