"""Kernels that carry values backwards, and visits forwards, through a graph's blocks.

A state that is a block alone takes one step. Larger blocks are swept until nothing moves.
"""

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import bare_kernel
from counterplay.nets.simulation.choices import change_size, change_slopes
from counterplay.nets.simulation.records import Records

MOST_SWEEPS = 400
SETTLED = 1e-15


@bare_kernel
def rate_edges(edges: Records, values: Floats, floors: Floats, rates: Floats) -> None:
    for at in range(len(edges)):
        rate = values[edges[at].level] + edges[at].added
        rates[at] = rate if rate > floors[edges[at].level] else 0.0


@bare_kernel
def sum_rates(starts: Ints, edges: Records, rates: Floats, sums: Floats) -> None:
    """Fill each state's total rate, and its rate of leaving."""
    for state in range(len(starts) - 1):
        total = leaving = 0.0
        for at in range(starts[state], starts[state + 1]):
            total += rates[at]
            leaving += rates[at] if edges[at].target != state else 0.0
        sums[0, state], sums[1, state] = total, leaving


@bare_kernel
def sweep_back(
    blocks: Ints, starts: Ints, edges: Records, rates: Floats, sums: Floats, gains: Floats, out: Floats
) -> bool:
    """The expected sum of `gains` from each state on, into zeros. Returns whether it settled."""
    for block in range(len(blocks) - 1):
        for sweep in range(MOST_SWEEPS + 1):
            moved = False
            for state in range(blocks[block + 1] - 1, blocks[block] - 1, -1):
                value = gains[state]
                if sums[0, state] > 0:
                    value *= sums[0, state]
                    for at in range(starts[state], starts[state + 1]):
                        value += rates[at] * out[edges[at].target] if edges[at].target != state else 0.0
                    value /= sums[1, state]
                moved |= abs(value - out[state]) > SETTLED * abs(value)
                out[state] = value
            if sweep == MOST_SWEEPS:
                return False
            if not moved or blocks[block + 1] - blocks[block] == 1:
                break
    return True


@bare_kernel
def sweep_on(
    blocks: Ints, starts: Ints, edges: Records, rates: Floats, sums: Floats, waiting: Floats, out: Floats
) -> bool:
    """Pass the chances in `waiting` on, adding up each state's visits. Returns whether all were passed."""
    for block in range(len(blocks) - 2, -1, -1):
        entered = 0.0
        for sweep in range(MOST_SWEEPS + 1):
            left = 0.0
            for state in range(blocks[block], blocks[block + 1]):
                left += waiting[state]
            entered = max(entered, left)
            if left <= SETTLED * entered:
                break
            if sweep == MOST_SWEEPS:
                return False
            for state in range(blocks[block], blocks[block + 1]):
                arrived, waiting[state] = waiting[state], 0.0
                if sums[0, state] == 0:
                    out[state] += arrived
                    continue
                share = arrived / sums[1, state]
                out[state] += share * sums[0, state]
                for at in range(starts[state], starts[state + 1]):
                    if edges[at].target != state:
                        waiting[edges[at].target] += share * rates[at]
    return True


@bare_kernel
def add_slopes(
    starts: Ints,
    edges: Records,
    rates: Floats,
    totals: Floats,
    visits: Floats,
    worth: Floats,
    values: Floats,
    firing_gains: Floats,
    out: Floats,
) -> None:
    """A faster edge takes its share of the race from the others, in proportion."""
    for state in range(len(starts) - 1):
        if visits[state] == 0:
            continue
        # Where nothing races, any rate at all would win. The slope then only shows the way.
        total, mean = totals[state] or 1.0, 0.0
        for at in range(starts[state], starts[state + 1]):
            mean += rates[at] * (firing_gains[edges[at].level] + worth[edges[at].target])
        for at in range(starts[state], starts[state + 1]):
            level = edges[at].level
            if values[level] + edges[at].added >= 0:
                advantage = firing_gains[level] + worth[edges[at].target] - mean / total
                out[level] += visits[state] * advantage / total


@bare_kernel
def measure_changes(changes: Records, values: Floats, exponential: bool, out: Floats) -> None:
    """Fill the size of each change, and its slopes by the old and the new rate."""
    for at in range(len(changes)):
        old, new = values[changes[at].old], values[changes[at].new]
        out[0, at] = change_size(old, new, exponential)
        out[1, at], out[2, at] = change_slopes(old, new, exponential)
