"""Time and certified gap of the two optimisers, through the API."""

from functools import partial

import counterplay as cp
from benchmarks.measure import coverage_file, heading, row, spread, timed
from benchmarks.networks import SHAPES, make_network

SEEDS = range(100, 105)


def run(corpus, _scratch):
    coverage = cp.read_coverage(coverage_file(corpus))
    cp.run_demo()  # Loads every kernel.
    heading("`fix_first`", "Threats", "Budget", "Seconds", "Unseen left / greedy's", "Gap")
    for threats in ((), ("APT29",)):
        for budget in (10, 25, 100):
            seconds, plan = timed(partial(cp.fix_first, coverage, threats=threats, budget=budget))
            figures = f"{plan.unseen_after / plan.unseen_greedy:.2f}", f"{plan.gap / plan.unseen_after:.1%}"
            row(", ".join(threats) or "default profile", budget, f"{seconds:.2f}", *figures)

    columns = "Seconds", "Solved exactly", "Worst gap / loss with no decoys"
    heading(
        f"`place_decoys`, {len(SEEDS)} seeds of each of {len(SHAPES)} shapes", "Network", "Decoys", *columns
    )
    for nodes, imperfect, decoys in ((300, False, 3), (300, False, 10), (3000, False, 3), (300, True, 3)):
        for shapes in [[shape for shape in SHAPES if shape != "grid"], ["grid"]] if imperfect else [SHAPES]:
            documents = (
                make_network(s, nodes, seed=seed, imperfect=imperfect) for s in shapes for seed in SEEDS
            )
            runs = [
                timed(partial(cp.place_decoys, cp.network_from_node_link(item), decoys)) for item in documents
            ]
            gaps = [plan.gap / plan.undefended for _, plan in runs]
            label = f"{nodes:,} nodes" + f", imperfect: {', '.join(shapes)}" * imperfect
            exact = f"{sum(gap <= 1e-6 for gap in gaps)} of {len(gaps)}"
            row(label, decoys, spread([seconds for seconds, _ in runs]), exact, f"{max(gaps):.2%}")
