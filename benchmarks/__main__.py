import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    backtest,
    capec,
    commands,
    decoys,
    dependence,
    graphs,
    next_tests,
    readers,
    simulator,
    solvers,
    strategies,
)

SUITES = {
    "simulator": simulator.run,
    "commands": commands.run,
    "reproductions": commands.run_reproductions,
    "solvers": solvers.run,
    "backtest": backtest.run,
    "next-tests": next_tests.run,
    "graphs": graphs.run,
    "exact": strategies.run_exact,
    "environments": strategies.run_environments,
    "search": strategies.run_search,
    "batches": decoys.run_batches,
    "interception": decoys.run_interception,
    "dependence": dependence.run,
    "dependence-speed": dependence.run_speed,
    "path-reward": decoys.run_path_reward,
    "readers": readers.run,
    "rules": readers.run_rules,
    "edges": readers.run_edges,
    "capec": capec.run,
}

corpus = Path(os.environ["COUNTERPLAY_CORPUS"]).resolve() if os.environ.get("COUNTERPLAY_CORPUS") else None
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
if corpus is None:
    print(
        "COUNTERPLAY_CORPUS is not set: our own examples stand in for the CAPEC nets and the SigmaHQ layer."
    )
for name in sys.argv[1:] or SUITES:
    with tempfile.TemporaryDirectory() as scratch:
        SUITES[name](corpus, Path(scratch))
