"""Attack graphs as users see them."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.core.estimates import Estimate
from counterplay.core.results import MOST_WORDS, Result, html_table

if TYPE_CHECKING:
    import networkx  # type: ignore[import-untyped, unused-ignore]


class NoGraphs(InputError):
    """The request is sound, but this release has too little on these platforms to give such graphs."""


class GraphNode(msgspec.Struct, frozen=True):
    """A technique's ID, such as T1059, and the tactic that it serves, such as execution."""

    technique: str
    tactic: str


class AttackGraph(msgspec.Struct, frozen=True):
    """A few ATT&CK techniques and the steps between them.

    Attributes:
        nodes: Each has a `technique` and a `tactic`. The attack starts at the first.
        edges: The steps, each as the positions in `nodes` of the node it leaves and the node it enters.
    """

    nodes: tuple[GraphNode, ...]
    edges: tuple[tuple[int, int], ...]

    def to_networkx(self) -> networkx.DiGraph:
        """The same graph in NetworkX, which has to be installed.

        Returns:
            A DiGraph whose nodes are the positions 0, 1 and so on, each with the attributes `technique` and
            `tactic`. The nodes and edges of a merged graph also have the attribute `share`.
        """
        try:
            import networkx
        except ImportError:
            raise InputError("this needs networkx. Run: pip install networkx") from None
        graph = networkx.DiGraph()
        graph.add_nodes_from(enumerate(map(msgspec.structs.asdict, self.nodes)))
        graph.add_edges_from(self.edges)
        return graph

    def __repr__(self) -> str:
        techniques = _first_few([node.technique for node in self.nodes])
        steps = _first_few([f"{tail}->{head}" for tail, head in self.edges])
        return f"{type(self).__name__}(nodes=[{techniques}], edges=[{steps}])"

    def _repr_html_(self) -> str:
        rows = [
            _NodeRow(
                at, node.technique, node.tactic, tuple(str(head) for tail, head in self.edges if tail == at)
            )
            for at, node in enumerate(self.nodes)
        ]
        return f"<b>{type(self).__name__}</b>{html_table(rows)}"


class Incident(AttackGraph, frozen=True):
    """A real attack in its true order. A technique may recur in it.

    Attributes:
        name: The name of its flow, or else of its file.
        notes: What was assumed or passed over.
    """

    name: str
    notes: tuple[str, ...] = ()


class MergedGraph(AttackGraph, frozen=True):
    """Many graphs laid over each other. The nodes that most of them hold come first.

    Attributes:
        node_shares: For each node, the share of the graphs that hold it.
        edge_shares: The same for each edge.
    """

    node_shares: tuple[float, ...]
    edge_shares: tuple[float, ...]

    def to_networkx(self) -> networkx.DiGraph:
        graph = super().to_networkx()
        graph.add_nodes_from((at, {"share": share}) for at, share in enumerate(self.node_shares))
        graph.add_weighted_edges_from(
            ((*edge, share) for edge, share in zip(self.edges, self.edge_shares, strict=True)), "share"
        )
        return graph


@checked
def merge_graphs(graphs: Sequence[AttackGraph]) -> MergedGraph:
    """Lay graphs over each other, to see what they have in common.

    Args:
        graphs: The graphs to merge, such as those of `generate_graphs`.

    Returns:
        One dense graph with every node and edge of `graphs`, and the share of them that hold each.
    """
    nodes = Counter(node for graph in graphs for node in dict.fromkeys(graph.nodes))
    position = {node: at for at, (node, _) in enumerate(nodes.most_common())}
    edges = Counter(
        edge
        for graph in graphs
        for edge in {(position[graph.nodes[tail]], position[graph.nodes[head]]) for tail, head in graph.edges}
    )
    return MergedGraph(
        nodes=tuple(position),
        edges=tuple(sorted(edges)),
        node_shares=tuple(nodes[node] / len(graphs) for node in position),
        edge_shares=tuple(edges[edge] / len(graphs) for edge in sorted(edges)),
    )


class SyntheticGraph(AttackGraph, frozen=True):
    """A graph that a generator drew.

    Attributes:
        detection: The chance that any of its techniques raises an alert.
        documented_for: The ID of an actor that ATT&CK says uses all of its techniques, if there is one.
        synthetic: Always true, so that a saved graph is not taken for a real attack.
    """

    detection: float
    documented_for: str | None
    synthetic: bool = True


class Generated(Result, frozen=True):
    """The graphs that `generate_graphs` drew.

    Attributes:
        graphs: The graphs, each with its own `detection`. They are drawn independently, so some may repeat.
        detection: The mean chance that a graph raises an alert, with its standard error.
        floor: The exact lowest detection of any valid graph of this size that holds the techniques `seen`.
        diversity: The share of the graphs that are distinct.
        stealth: The stealth that was used. None for a model of the paper's kind.
        temperature: The temperature that a model of the paper's kind used. None for any other.
        seen: The parent techniques that every graph was made to hold.
        names: The name of each technique in the graphs, by its ID.
        notes: What was assumed or passed over.
    """

    graphs: tuple[SyntheticGraph, ...]
    detection: Estimate
    floor: float
    diversity: float
    stealth: float | None
    temperature: float | None
    seen: tuple[str, ...]
    names: dict[str, str]
    notes: tuple[str, ...]

    def _repr_html_(self) -> str:
        rows = [
            _GraphRow(tuple(node.technique for node in graph.nodes), graph.detection, graph.documented_for)
            for graph in self.graphs
        ]
        return super()._repr_html_() + html_table(rows)


class Similarity(msgspec.Struct, frozen=True):
    """How near a sample of graphs is to the real graphs that were held out from training.

    Attributes:
        jaccard: The mean overlap between the techniques of a graph and those of a held-out one.
        edit_distance: The mean edit distance between a graph and a held-out one.
        frobenius: The mean distance between their adjacency matrices.
        spectral_distance: The mean distance between their spectra.
        edit_distance_gap: Above eight nodes, the true mean edit distance may be lower by this much.
        frobenius_gap: The same for `frobenius`.
        technique_distance: The total variation between the two samples' techniques.
        shape_distance: The total variation between their shapes.
        auc: How well a fresh classifier tells the samples apart; at 0.5 it cannot. None with too few graphs
            or sources.
    """

    jaccard: Estimate
    edit_distance: Estimate
    frobenius: Estimate
    spectral_distance: Estimate
    edit_distance_gap: float
    frobenius_gap: float
    technique_distance: Estimate
    shape_distance: Estimate
    auc: Estimate | None


class GraphEvaluation(Result, frozen=True):
    """What `evaluate_generator` measured. A source is one piece of software or one real incident.

    Attributes:
        count: The number of graphs that were drawn.
        nodes: The number of nodes in each.
        stealth: The stealth that was used. None for a model of the paper's kind.
        temperature: The temperature that a model of the paper's kind used. None for any other.
        detection: The mean chance that a graph raises an alert.
        floor: The exact lowest detection of any valid graph of this size.
        diversity: The share of distinct graphs among 176, as in the paper's table.
        diversity_of_all: The share of distinct graphs among all of them.
        technique_diversity: As `diversity`, but graphs with the same techniques count as one.
        discriminator: The mean reward from the model's own discriminator, if it has one.
        memorised: The share of the graphs that equal a training graph. None for the conditioned generator,
            which has no fixed set of them.
        within_one_source: The share of the graphs whose nodes all occur in one known source. No more than
            these can be copies.
        held_out_within_one_source: The same share for the held-out graphs, which are not copies.
        held_out_sources: The number of sources that gave the held-out graphs.
        generated: How near the generated graphs are to the held-out ones.
        real: How near the training graphs are to them, which shows what a generator can reach.
        notes: What was assumed or passed over.
    """

    count: int
    nodes: int
    stealth: float | None
    temperature: float | None
    detection: Estimate
    floor: float
    diversity: Estimate
    diversity_of_all: Estimate
    technique_diversity: Estimate
    discriminator: Estimate | None
    memorised: Estimate | None
    within_one_source: Estimate
    held_out_within_one_source: Estimate
    held_out_sources: int
    generated: Similarity
    real: Similarity
    notes: tuple[str, ...]

    @property
    def excess(self) -> float:
        """How much more often the graphs are detected than the floor."""
        return self.detection.mean - self.floor

    def _repr_html_(self) -> str:
        samples = {"generated": self.generated, "real": self.real}
        return super()._repr_html_() + html_table(samples)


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
    """Which tactic follows which in real incidents, as `learn_order` found it.

    Attributes:
        order: The weight of each tactic as an attack's first, and of each step between two tactics.
        incidents: The number of incidents that have steps.
        steps: The number of steps in them.
        forward: The share of the steps that go to a later tactic of the matrix.
        backward: The share that go to an earlier one.
        scores: How well the learned order and two simpler ones predict each incident from the others.
        notes: What was assumed or passed over.
    """

    order: Order
    incidents: int
    steps: int
    forward: float
    backward: float
    scores: tuple[OrderScore, ...]
    notes: tuple[str, ...]

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_table(self.scores)


class _NodeRow(msgspec.Struct):
    node: int
    technique: str
    tactic: str
    leads_to: tuple[str, ...]


class _GraphRow(msgspec.Struct):
    techniques: tuple[str, ...]
    detection: float
    documented_for: str | None


def _first_few(words: Sequence[str]) -> str:
    return ", ".join(words[:MOST_WORDS]) + ", ..." * (len(words) > MOST_WORDS)
