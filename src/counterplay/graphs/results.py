"""Attack graphs as users see them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.core.estimates import Estimate
from counterplay.core.results import Result


class NoGraphs(InputError):
    """The request is sound, but this release has too little on these platforms to give such graphs."""


class GraphNode(msgspec.Struct, frozen=True):
    technique: str
    tactic: str


class AttackGraph(msgspec.Struct, frozen=True):
    nodes: tuple[GraphNode, ...]  # the attack starts at the first
    edges: tuple[tuple[int, int], ...]


class Incident(AttackGraph, frozen=True):
    """A real attack in its true order. A technique may recur in it."""

    name: str
    notes: tuple[str, ...] = ()


class MergedGraph(AttackGraph, frozen=True):
    """The most shared nodes come first."""

    node_shares: tuple[float, ...]  # of the sparse graphs that hold each node
    edge_shares: tuple[float, ...]


@checked
def merge_graphs(graphs: Sequence[AttackGraph]) -> MergedGraph:
    """One dense graph that holds every node and edge of `graphs`."""
    nodes = Counter(node for graph in graphs for node in dict.fromkeys(graph.nodes))
    place = {node: at for at, (node, _) in enumerate(nodes.most_common())}
    edges = Counter(
        edge
        for graph in graphs
        for edge in {(place[graph.nodes[tail]], place[graph.nodes[head]]) for tail, head in graph.edges}
    )
    return MergedGraph(
        nodes=tuple(place),
        edges=tuple(sorted(edges)),
        node_shares=tuple(nodes[node] / len(graphs) for node in place),
        edge_shares=tuple(edges[edge] / len(graphs) for edge in sorted(edges)),
    )


class SyntheticGraph(AttackGraph, frozen=True):
    detection: float  # the chance that any of its techniques raises an alert
    documented_for: str | None  # an actor that ATT&CK says uses all of its techniques
    synthetic: bool = True


class Generated(Result, frozen=True):
    graphs: tuple[SyntheticGraph, ...]
    detection: Estimate
    floor: float  # no valid graph of this size, with what was seen, is detected less often
    diversity: float
    stealth: float | None
    temperature: float | None
    seen: tuple[str, ...]
    names: dict[str, str]  # of the techniques in the graphs
    notes: tuple[str, ...]

    _table = "graphs"


class Similarity(msgspec.Struct, frozen=True):
    """Of a sample of graphs to the held-out real ones."""

    jaccard: Estimate
    edit_distance: Estimate
    frobenius: Estimate
    spectral_distance: Estimate
    edit_distance_gap: float  # above eight nodes, the true mean may be lower by this much
    frobenius_gap: float
    technique_distance: Estimate
    shape_distance: Estimate
    auc: Estimate | None  # a fresh classifier's; None with too few sources


class GraphEvaluation(Result, frozen=True):
    count: int
    nodes: int
    stealth: float | None
    temperature: float | None
    detection: Estimate
    floor: float
    diversity: Estimate  # among 176 graphs, as in the paper's table
    diversity_of_all: Estimate
    technique_diversity: Estimate  # among 176, where graphs with the same techniques count as one
    discriminator: Estimate | None
    memorised: Estimate | None  # the share that equal a training graph, where those are a fixed set
    within_one_source: Estimate  # the share whose nodes one known source has; no more can be copies
    held_out_within_one_source: Estimate  # the same for the held-out graphs, which are no copies
    held_out_sources: int
    generated: Similarity
    real: Similarity  # training graphs, which show what can be reached
    notes: tuple[str, ...]

    @property
    def excess(self) -> float:
        return self.detection.mean - self.floor


class Order(msgspec.Struct, frozen=True):
    """A walk picks the next tactic by these weights. A weight of 0 forbids the step."""

    tactics: tuple[str, ...]
    steps: tuple[tuple[float, ...], ...]  # [from][to]
    first: tuple[float, ...]


class OrderScore(msgspec.Struct, frozen=True):
    name: str
    bits: Estimate  # the surprise at a step's tactic, given the tactic before it
    bits_above_learned: Estimate  # paired by incident
    allowed: Estimate  # the share of real steps that it allows
    pairs_allowed: float  # the share of all pairs of tactics that it allows


class LearnedOrder(Result, frozen=True):
    order: Order
    incidents: int
    steps: int
    forward: float  # the share of steps that go to a later tactic
    backward: float
    scores: tuple[OrderScore, ...]  # on each incident in turn, fitted to the others
    notes: tuple[str, ...]

    _table = "scores"
