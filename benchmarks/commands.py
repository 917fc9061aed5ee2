"""Each command as a whole process."""

import gzip
import json
import sys

from benchmarks.measure import COUNTERPLAY, coverage_file, heading, process, row
from benchmarks.networks import SHAPES, make_network

SEED = 2027
PEER = "import sys; from mitreattack.stix20 import MitreAttackData; MitreAttackData(sys.argv[1])"


def run(corpus, scratch):
    coverage, out = ["--coverage", coverage_file(corpus)], ["--out", scratch / "out"]

    def network(shape, nodes, imperfect=False):
        path = scratch / "network.json"
        path.write_text(json.dumps(make_network(shape, nodes, seed=SEED, imperfect=imperfect)))
        return path

    def command(label, *arguments, **options):
        row(label, *process([COUNTERPLAY, *arguments], **options))

    heading("Commands, whole process", "Command", "Seconds", "Peak MB")
    command("`--help`", "--help", runs=11)
    for imperfect in (False, True):
        for shape in SHAPES:
            label = f"`assess`, 300 nodes, {shape}{', imperfect' * imperfect}"
            command(label, "assess", *coverage, "--network", network(shape, 300, imperfect), *out, runs=3)
    cold = {"runs": 1, "warm": False, "NUMBA_CACHE_DIR": str(scratch / "cache")}
    command(
        "`assess`, 300 nodes, first run",
        "assess",
        *coverage,
        "--network",
        network("random", 300),
        *out,
        **cold,
    )
    command(
        "`assess`, 10,000 nodes", "assess", *coverage, "--network", network("random", 10_000), *out, runs=3
    )
    command("`assess`, no network", "assess", *coverage, *out)
    command("`demo`", "demo", *out)
    command("`coverage show`", "coverage", "show", coverage[1])
    command("`chains rank`", "chains", "rank", *coverage)
    command("`chains fix`", "chains", "fix", *coverage)
    command("`net from-chain`", "net", "from-chain", *coverage, "--out", scratch / "net.toml")
    for nodes in (300, 25_000):
        command(f"`decoys place`, {nodes:,} nodes", "decoys", "place", network("random", nodes), runs=3)
    command("`attack info`", "attack", "info")
    if corpus:
        bundle = scratch / "enterprise.json"
        bundle.write_bytes(gzip.decompress((corpus / "attack/enterprise-18.1.json.gz").read_bytes()))
        command("`attack info --attack`, Enterprise v18.1", "attack", "info", "--attack", bundle, runs=3)
        row("mitreattack-python, loading that bundle", *process([sys.executable, "-c", PEER, bundle], runs=1))
