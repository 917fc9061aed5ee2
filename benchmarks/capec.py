"""The CAPEC catalogue, and how reading and building grow with their input."""

import json

import counterplay as cp
from benchmarks.measure import EXAMPLES, heading, row, spread, timed
from benchmarks.nets import ring
from counterplay.core.io.files import read_text

EXAMPLE = EXAMPLES / "capec.json"
RUNS = 3


def run(corpus, scratch):
    bundle = corpus / "attack/capec-3.9.json.gz" if corpus else EXAMPLE
    cp.simulate_catalogue(cp.read_capec(EXAMPLE), episodes=2)  # Compiles.
    heading("The CAPEC catalogue: read, built and simulated", "Nets", "Episodes each", "Workers", "Seconds")
    for workers in (1, None):
        seconds, result = repeated(catalogue, bundle, workers)
        row(len(result.patterns), f"{result.episodes:,}", workers or "all", seconds)

    heading("Ten times the input", "Job", "Size", "MB", "Seconds")
    for transitions in (6_000, 60_000):
        cp.write_net(ring(transitions), path := scratch / "ring.pnml", format="pnml")
        row("Read PNML", f"{transitions:,} transitions", megabytes(path), repeated(cp.read_net, path)[0])
    for copies in (1, 10):
        (path := scratch / "capec.json").write_text(multiplied(bundle, copies))
        seconds, result = repeated(catalogue, path, None, 1_000)
        row("The catalogue, 1,000 episodes each", f"{len(result.patterns):,} nets", megabytes(path), seconds)


def catalogue(path, workers, episodes=100_000):
    return cp.simulate_catalogue(cp.read_capec(path), episodes=episodes, workers=workers)


def repeated(work, *arguments):
    runs = [timed(lambda: work(*arguments)) for _ in range(RUNS)]
    return spread([seconds for seconds, _ in runs]), runs[0][1]


def megabytes(path):
    return f"{path.stat().st_size / 2**20:.1f}"


def multiplied(bundle, copies):
    """Each copy of a pattern has an ID of its own."""
    objects = json.dumps(json.loads(read_text(bundle))["objects"])
    renumbered = (objects.replace('"CAPEC-', f'"CAPEC-{copy + 1}000') for copy in range(copies))
    return json.dumps({"objects": [item for text in renumbered for item in json.loads(text)]})
