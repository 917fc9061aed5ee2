"""Measures of graphs: diversity, the paper's four between two graphs (B.2 to B.5), and two between
samples.

Each of the four takes two batches of whole graphs of one size, and gives [graph, other graph].
"""

from collections.abc import Callable, Sequence

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.estimates import Estimate, estimate_of
from counterplay.core.jit import inlined, kernel
from counterplay.graphs.space import Graphs, Space
from counterplay.graphs.training_data import Examples

RESAMPLES = 50
EXACT_UP_TO = 8  # nodes. Beyond that there are too many orderings, and a local search gives a bound.


def diversity_of(graphs: Graphs) -> float:
    return diversity_among(graphs.keys(), graphs.total).mean


def diversity_among(keys: Sequence[bytes], lot: int) -> Estimate:
    """The share of distinct keys in a lot, over as many full lots as there are."""
    is_first = []
    for start in range(0, max(len(keys) - lot, 0) + 1, lot):
        firsts: dict[bytes, int] = {}
        is_first += [
            float(firsts.setdefault(key, at) == at) for at, key in enumerate(keys[start : start + lot])
        ]
    return estimate_of(is_first)


def jaccard(space: Space, graphs: Graphs, others: Graphs) -> Floats:
    """Of the techniques."""
    shared = space.techniques_in(graphs).astype(np.float64) @ space.techniques_in(others).T
    return np.asarray(shared / (graphs.size + others.size - shared))


def edit_distance(space: Space, graphs: Graphs, others: Graphs) -> tuple[Ints, Ints]:
    """Bounds, which are equal for small graphs. Nodes match when their techniques do."""
    technique_of = space.arrays.technique_of
    return fewest_edits(technique_of[graphs.nodes], graphs.edges, technique_of[others.nodes], others.edges)


def frobenius(graphs: Graphs, others: Graphs) -> tuple[Floats, Floats]:
    """Bounds on the norm of the adjacency matrices' difference, in the ordering that makes it least."""
    # Most graphs of a sample share their matrix with another.
    (own, rows), (other, columns) = (
        np.unique(side.edges, axis=0, return_inverse=True) for side in (graphs, others)
    )
    low, high = fewest_edits(
        np.zeros(own.shape[:2], np.int64), own, np.zeros(other.shape[:2], np.int64), other
    )
    pairs = np.ix_(rows.ravel(), columns.ravel())
    return np.sqrt(low[pairs]), np.sqrt(high[pairs])


def spectral_distance(graphs: Graphs, others: Graphs) -> Floats:
    """The mean difference between the eigenvalues of the undirected Laplacians."""
    return np.asarray(np.abs(_spectra(graphs)[:, None] - _spectra(others)).mean(2))


def technique_distance(space: Space, one: Examples, other: Examples) -> Estimate:
    """The total variation between how often each sample uses each technique."""
    return _total_variation(lambda graphs: space.arrays.technique_of[graphs.nodes], one, other)


def shape_distance(one: Examples, other: Examples) -> Estimate:
    """The same for shapes, which are told apart by their nodes' in- and out-degrees."""

    def shapes(graphs: Graphs) -> Ints:
        degrees = np.sort(graphs.edges.sum(1) * graphs.size + graphs.edges.sum(2))
        return np.unique(degrees, axis=0, return_inverse=True)[1].reshape(-1, 1)

    return _total_variation(shapes, one, other)


def _spectra(graphs: Graphs) -> Floats:
    linked = graphs.edges | graphs.edges.transpose(0, 2, 1)
    return np.linalg.eigvalsh(np.eye(graphs.size) * linked.sum(2, keepdims=True) - linked)


def _total_variation(kinds_of: Callable[[Graphs], Ints], one: Examples, other: Examples) -> Estimate:
    """Its error comes from drawing each sample's sources again."""
    kinds = kinds_of(Graphs.joined([one.graphs, other.graphs]))
    draw, shares = np.random.default_rng(0), []
    for sample, own in zip((one, other), np.split(kinds, [one.graphs.total]), strict=True):
        source = np.unique(sample.sources, return_inverse=True)[1]
        times = np.vstack([np.ones(source.max() + 1), draw.exponential(size=(RESAMPLES, source.max() + 1))])
        counts = np.array(
            [np.bincount(own.ravel(), at[source].repeat(own.shape[1]), kinds.max() + 1) for at in times]
        )
        shares.append(counts / counts.sum(1, keepdims=True))
    distances = np.abs(shares[0] - shares[1]).sum(1) / 2
    return Estimate(float(distances[0]), float(distances[1:].std(ddof=1)))


def fewest_edits(labels: Ints, edges: Bools, other_labels: Ints, other_edges: Bools) -> tuple[Ints, Ints]:
    """A lower and an upper bound for each pair, as [graph, other graph]. Relabelling a node costs 1, as
    does adding or removing an edge. Removing a node and adding another never costs less than relabelling.
    """
    found = _all_pairs(labels, edges, other_labels, other_edges, labels.shape[1] <= EXACT_UP_TO)
    if labels.shape[1] <= EXACT_UP_TO:
        return found, found
    by_degrees = [
        np.abs(np.sort(edges.sum(side))[:, None] - np.sort(other_edges.sum(side))).sum(2) for side in (1, 2)
    ]
    unmatched = [(own[:, None, None] != other_labels).all(2).sum(0) for own in labels]
    return np.maximum(*by_degrees) + np.array(unmatched), found


Pair = tuple[Ints, Bools, Ints, Bools]


@kernel
def _all_pairs(labels: Ints, edges: Bools, other_labels: Ints, other_edges: Bools, exact: bool) -> Ints:
    found, size = np.empty((len(labels), len(other_labels)), np.int64), labels.shape[1]
    image, tried, spent = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size + 1, np.int64)
    unmatched = np.zeros(size + 1, np.int64)  # from each slot on, the nodes whose label the other lacks
    for row in range(len(labels)):
        for column in range(len(other_labels)):
            pair = labels[row], edges[row], other_labels[column], other_edges[column]
            for slot in range(size - 1, -1, -1):
                image[slot], lacking = slot, 1
                for label in other_labels[column]:
                    lacking *= label != labels[row, slot]
                unmatched[slot] = unmatched[slot + 1] + lacking
            if exact:
                found[row, column] = _branch_and_bound(pair, image, tried, spent, unmatched)
            else:
                found[row, column] = _swap_while_it_helps(pair, image)
    return found


@inlined
def _branch_and_bound(pair: Pair, image: Ints, tried: Ints, spent: Ints, unmatched: Ints) -> int:
    size, slot = len(image), 0
    best, tried[0], spent[0] = size * size + size, 0, 0
    while slot >= 0:
        if tried[slot] > slot:
            _swap(image, slot, tried[slot] - 1)
        if tried[slot] == size:
            slot -= 1
            continue
        _swap(image, slot, tried[slot])
        tried[slot] += 1
        edits = spent[slot] + _edits_at(pair, image, slot, slot)
        if edits + unmatched[slot + 1] < best:
            if slot == size - 1:
                best = edits
            else:
                slot += 1
                tried[slot], spent[slot] = slot, edits
    return best


@inlined
def _swap_while_it_helps(pair: Pair, image: Ints) -> int:
    size, improved = len(image), True
    while improved:
        improved = False
        for one in range(size):
            for other in range(one):
                before = _edits_of_two(pair, image, one, other)
                _swap(image, one, other)
                if _edits_of_two(pair, image, one, other) < before:
                    improved = True
                else:
                    _swap(image, one, other)
    total = 0
    for slot in range(size):
        total += _edits_at(pair, image, slot, slot)
    return total


@inlined
def _edits_at(pair: Pair, image: Ints, slot: int, among: int) -> int:
    """Those of one node, and of its edges with the first `among` nodes."""
    labels, edges, other_labels, other_edges = pair
    edits = int(labels[slot] != other_labels[image[slot]])
    for other in range(among):
        edits += int(edges[slot, other] != other_edges[image[slot], image[other]])
        edits += int(edges[other, slot] != other_edges[image[other], image[slot]])
    return edits


@inlined
def _edits_of_two(pair: Pair, image: Ints, one: int, other: int) -> int:
    _, edges, _, other_edges = pair
    twice = int(edges[one, other] != other_edges[image[one], image[other]])
    twice += int(edges[other, one] != other_edges[image[other], image[one]])
    return _edits_at(pair, image, one, len(image)) + _edits_at(pair, image, other, len(image)) - twice


@inlined
def _swap(image: Ints, one: int, other: int) -> None:
    image[one], image[other] = image[other], image[one]
