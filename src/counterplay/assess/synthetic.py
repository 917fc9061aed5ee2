"""Generated attack graphs that no actor is documented to use whole."""

from counterplay.assess.results import Synthetic
from counterplay.core.errors import listed
from counterplay.graphs.generate import generate_graphs
from counterplay.graphs.results import NoGraphs, SyntheticGraph
from counterplay.knowledge.coverage import Coverage

DRAWN, SHOWN, MOST_SHARED = 256, 4, 3
STEALTH = 0.65  # below the default, since only the least detected are kept


def synthetic_graphs(
    coverage: Coverage, platforms: tuple[str, ...], seed: int, workers: int | None
) -> tuple[Synthetic | None, tuple[str, ...]]:
    """The graphs, or else a note on why there are none."""
    try:
        drawn = generate_graphs(
            coverage,
            DRAWN,
            stealth=STEALTH,
            platforms=platforms,
            stages_only=True,
            seed=seed,
            workers=workers,
        )
    except NoGraphs:
        where = listed(platforms) or "any platform"
        return _none(f"{coverage.attack.title} has too few techniques or too little software on {where}")
    kept: list[SyntheticGraph] = []
    for graph in sorted(drawn.graphs, key=lambda graph: graph.detection):
        is_fresh = all(len(_techniques(graph) & _techniques(other)) <= MOST_SHARED for other in kept)
        if len(kept) < SHOWN and is_fresh and not graph.documented_for:
            kept.append(graph)
    if not kept:
        return _none("a known actor uses each that was drawn")
    names = {id_: drawn.names[id_] for graph in kept for id_ in sorted(_techniques(graph))}
    return Synthetic(tuple(kept), DRAWN, STEALTH, drawn.floor, names), ()


def _none(cause: str) -> tuple[None, tuple[str]]:
    return None, (f"No synthetic attack graph is shown: {cause}.",)


def _techniques(graph: SyntheticGraph) -> set[str]:
    return {node.technique for node in graph.nodes}
