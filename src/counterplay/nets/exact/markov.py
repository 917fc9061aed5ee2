"""The Markov chain that a graph becomes once its rates have values.

The kernels carry values backwards, and visits forwards, through the graph's blocks. A state that is a block
alone takes one step. Larger blocks are swept until nothing moves.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from counterplay.core import defaults
from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import bare_kernel
from counterplay.nets.exact.graph import Graph, OutOfReach, strong_components
from counterplay.nets.simulation.choices import change_size, change_slopes
from counterplay.nets.simulation.packed import Records
from counterplay.nets.simulation.rates import Objective

LARGEST_LOOP_FACTORED = 50_000

MOST_SWEEPS = 400
SETTLED = 1e-15


class Markov:
    """A loop that can never be left counts as an end: its states are `endless`, and its `rates` are 0."""

    def __init__(self, graph: Graph, values: Floats, edge_rates: Floats | None = None) -> None:
        """`edge_rates` replaces the rates that `values` gives."""
        self.graph, self.values, net = graph, values, graph.rate_vector.packed
        if edge_rates is None:
            edge_rates, floors = (
                np.empty(len(graph.edges)),
                net.transitions["rounding"][graph.rate_vector.transitions],
            )
            _rate_edges(graph.edges, values, floors, edge_rates)
        self._set_rates(edge_rates)
        self.uncut_rates, self._uncut_totals = self.rates, self.totals
        self._changes = np.empty((3, len(graph.changes)))
        _measure_changes(graph.changes, values, net.exponential, self._changes)
        self.endless = np.zeros(graph.states, np.bool_)
        self.visits = np.zeros(graph.states)
        is_trapped = bool(((self._sums[1] == 0) & (self.totals > 0)).any())
        if is_trapped or not self._find_visits():
            self._cut_endless_loops()
            if not self._find_visits():
                self.visits = self._factors.solve(self._at_start(), "T")

    @property
    def totals(self) -> Floats:
        return self._sums[0]  # type: ignore[no-any-return]

    def change_costs(self, weights: Floats) -> Floats:
        costs: Floats = self.graph.changed @ (self._prices(weights) * self._changes[0])
        return costs

    def costs(self, weights: Floats) -> Floats:
        """The mean cost of a visit to each state, with each player's costs weighted."""
        graph, rates, totals = self.graph, self.uncut_rates, self._uncut_totals
        costs = self.change_costs(weights)
        if (of_firing := self._firing_costs(weights)).any():
            spent = np.bincount(graph.sources(), rates * of_firing[graph.edges["rate_id"]], graph.states)
            costs += spent / np.where(totals > 0, totals, 1)
        return costs

    def gains(self, objective: Objective) -> Floats:
        costs = self.costs(objective.costs)
        costs[self.endless] *= defaults.MAX_STEPS  # About what a simulation would have paid by its limit.
        gains: Floats = self.graph.won @ objective.goals - costs
        return gains

    def value(self, objective: Objective) -> float:
        return float(self.visits @ self.gains(objective))

    def gradient(self, objective: Objective) -> Floats:
        """By rate ID."""
        graph, slopes = self.graph, np.zeros(len(self.values))
        worth, firing_gains = self._worth(self.gains(objective)), -self._firing_costs(objective.costs)
        chain = graph.edge_starts, graph.edges, self.rates, self.totals, self.visits
        _add_slopes(*chain, worth, self.values, firing_gains, slopes)
        paid = (self.visits @ graph.changed) * self._prices(objective.costs)
        for end, slope in zip(("old", "new"), self._changes[1:], strict=True):
            slopes -= np.bincount(graph.changes[end], paid * slope, len(slopes))
        return slopes

    def _prices(self, weights: Floats) -> Floats:
        vector = self.graph.rate_vector
        prices: Floats = (vector.packed.change_costs @ weights)[vector.transitions[self.graph.changes["new"]]]
        return prices

    def _firing_costs(self, weights: Floats) -> Floats:
        costs: Floats = (self.graph.rate_vector.packed.fire_costs @ weights)[
            self.graph.rate_vector.transitions
        ]
        return costs

    def _worth(self, gains: Floats) -> Floats:
        graph, worth = self.graph, np.zeros(self.graph.states)
        if _sweep_back(
            graph.block_starts, graph.edge_starts, graph.edges, self.rates, self._sums, gains, worth
        ):
            return worth
        self._cut_endless_loops()
        return self._factors.solve(gains)  # type: ignore[no-any-return]

    def _find_visits(self) -> bool:
        graph, self.visits = self.graph, np.zeros(self.graph.states)
        chain = graph.block_starts, graph.edge_starts, graph.edges, self.rates, self._sums
        return _sweep_on(*chain, self._at_start(), self.visits)

    def _at_start(self) -> Floats:
        return np.eye(1, self.graph.states, self.graph.start).ravel()

    def _set_rates(self, rates: Floats) -> None:
        self.rates, self._sums = rates, np.empty((2, self.graph.states))
        _sum_rates(self.graph.edge_starts, self.graph.edges, rates, self._sums)

    def _cut_endless_loops(self) -> None:
        graph, sources = self.graph, self.graph.sources()
        parts = strong_components(graph.edge_starts, graph.edges["target"], self.rates)
        exits = (self.rates > 0) & (parts[sources] != parts[graph.edges["target"]])
        self.endless |= ~np.isin(parts, parts[sources[exits]]) & (self.totals > 0)
        self._set_rates(self.rates * ~self.endless[sources])

    @cached_property
    def _factors(self) -> SuperLU:
        """For loops that drain too slowly to be swept."""
        graph, sources = self.graph, self.graph.sources()
        if (largest := np.diff(graph.block_starts).max()) > LARGEST_LOOP_FACTORED:
            raise OutOfReach(
                f"the net has a slow loop through {largest:,} states, and the limit is "
                f"{LARGEST_LOOP_FACTORED:,}. Estimate it with `net simulate`."
            )
        totals, leaving = np.where(self.totals > 0, self._sums, 1.0)
        moves = self.rates * (sources != graph.edges["target"]) / totals[sources]
        onward = sparse.csc_array((moves, (sources, graph.edges["target"])), (graph.states,) * 2)
        try:
            factors = splu(sparse.diags_array(leaving / totals, format="csc") - onward)
        except RuntimeError:
            factors = None
        # Rounding costs about one digit for each power of ten in the number of firings.
        if factors is None or not abs(factors.solve(self._at_start(), "T")).sum() < 1e9:
            raise OutOfReach("a loop is left so rarely that rounding would spoil the result.")
        return factors


@bare_kernel
def _rate_edges(edges: Records, values: Floats, floors: Floats, rates: Floats) -> None:
    for at in range(len(edges)):
        rate = values[edges[at].rate_id] + edges[at].added
        rates[at] = rate if rate > floors[edges[at].rate_id] else 0.0


@bare_kernel
def _sum_rates(starts: Ints, edges: Records, rates: Floats, sums: Floats) -> None:
    """Fill each state's total rate, and its rate of leaving."""
    for state in range(len(starts) - 1):
        total = leaving = 0.0
        for at in range(starts[state], starts[state + 1]):
            total += rates[at]
            leaving += rates[at] if edges[at].target != state else 0.0
        sums[0, state], sums[1, state] = total, leaving


@bare_kernel
def _sweep_back(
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
def _sweep_on(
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
def _add_slopes(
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
            mean += rates[at] * (firing_gains[edges[at].rate_id] + worth[edges[at].target])
        for at in range(starts[state], starts[state + 1]):
            rate_id = edges[at].rate_id
            if values[rate_id] + edges[at].added >= 0:
                advantage = firing_gains[rate_id] + worth[edges[at].target] - mean / total
                out[rate_id] += visits[state] * advantage / total


@bare_kernel
def _measure_changes(changes: Records, values: Floats, exponential: bool, out: Floats) -> None:
    """Fill the size of each change, and its slopes by the old and the new rate."""
    for at in range(len(changes)):
        old, new = values[changes[at].old], values[changes[at].new]
        out[0, at] = change_size(old, new, exponential)
        out[1, at], out[2, at] = change_slopes(old, new, exponential)
