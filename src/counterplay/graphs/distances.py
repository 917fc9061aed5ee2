"""The paper's four measures between graphs (B.2 to B.5), and distances between whole samples.

Each of the four takes two batches of whole graphs of one size, and gives [graph, other graph].
"""

from collections.abc import Callable

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.estimates import Estimate
from counterplay.graphs.batch import Graphs
from counterplay.graphs.matching import fewest_edits
from counterplay.graphs.space import Space
from counterplay.graphs.thinning import Examples

RESAMPLES = 50


def jaccard(space: Space, graphs: Graphs, others: Graphs) -> Floats:
    """Of the techniques."""
    shared = space.techniques_in(graphs).astype(np.float64) @ space.techniques_in(others).T
    return np.asarray(shared / (graphs.size + others.size - shared))


def edit_distance(space: Space, graphs: Graphs, others: Graphs) -> tuple[Ints, Ints]:
    """Bounds, which are equal for small graphs. Nodes match when their techniques do."""
    technique_of = space.rules.technique_of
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
    return _total_variation(lambda graphs: space.rules.technique_of[graphs.nodes], one, other)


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
