"""The fewest edits that turn one graph into another of its size, over all orderings of the nodes."""

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.jit import inlined, kernel

EXACT_UP_TO = 8  # nodes. Beyond that there are too many orderings, and a local search gives a bound.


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


Pair = tuple[Ints, Bools, Ints, Bools]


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
def _swap(image: Ints, one: int, other: int) -> None:
    image[one], image[other] = image[other], image[one]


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
def _edits_of_two(pair: Pair, image: Ints, one: int, other: int) -> int:
    _, edges, _, other_edges = pair
    twice = int(edges[one, other] != other_edges[image[one], image[other]])
    twice += int(edges[other, one] != other_edges[image[other], image[one]])
    return _edits_at(pair, image, one, len(image)) + _edits_at(pair, image, other, len(image)) - twice
