"""The game with very many entries, such as every user of a directory.

An entry reaches some hubs, such as its groups, for free. Held to a few hubs, most entries are alike, and the
game is small. That restricts the attacker, so its value is a lower bound; its mix, played against every
entry, gives an upper bound. The hubs by which entries then do better join the few.
"""

from collections.abc import Callable
from itertools import takewhile

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.decoys.graph import adjacency, reachable
from counterplay.decoys.interception.attacker import MOST_ROUTES, Attacker
from counterplay.decoys.interception.double_oracle import EXACT, NARROW_BEAM, WIDEST_GAP, BoundedMix
from counterplay.decoys.interception.game_graph import GameGraph
from counterplay.decoys.interception.reduction import Contraction
from counterplay.decoys.interception.solve import undefended_play
from counterplay.decoys.interception.work_budget import TICKS_A_SECOND, WorkBudget
from counterplay.decoys.mix import Mix

MOST_CLASSES = 1000
FIRST_HUBS, SAMPLED, SHARE_A_ROUND = 8, 500, 0.4


def needs_aggregation(graph: GameGraph) -> bool:
    leaves_freely = np.isin(graph.entries, graph.tails[graph.is_free()])
    return len(graph.entries) > MOST_CLASSES and bool(leaves_freely.mean() > 0.5)


def solve_aggregated(
    graph: GameGraph,
    budget: float,
    solve: Callable[[GameGraph, WorkBudget], BoundedMix],
    work_budget: WorkBudget,
) -> BoundedMix:
    """`solve` takes each small game."""
    graph = graph.within(budget)
    attacker, classes = Attacker(graph, work_budget, MOST_ROUTES), _Classes(graph)
    best = undefended_play(attacker)
    floor = attacker.loss_against(graph.usable_sites().tolist())
    best = best._replace(floor=floor, lower_bound=floor)
    mix, excess = best.mix, graph.shares * best.response.losses
    while best.value - best.lower_bound > max(WIDEST_GAP * best.lower_bound, EXACT * best.undefended):
        if (work_budget.used >= 1 and classes.hubs) or not classes.widen(_better_hubs(attacker, mix, excess)):
            break
        contraction, part = Contraction(classes.graph()), work_budget.part(SHARE_A_ROUND)
        found = solve(contraction.small, part)
        work_budget.spend(part.seconds_used * TICKS_A_SECOND)
        mix, response = found.mix, attacker.good_response(found.mix, NARROW_BEAM)
        excess = graph.shares * (response.losses - contraction.losses(found.response)[classes.of_entry]).clip(
            0
        )
        if (value := float(graph.shares @ response.losses)) < best.value:
            best = best._replace(mix=mix, value=value)
        best = best._replace(lower_bound=max(best.lower_bound, found.lower_bound))
    response = attacker.best_response(best.mix)
    value = float(graph.shares @ response.losses)
    return best._replace(response=response, value=value, lower_bound=min(best.lower_bound, value))


def _better_hubs(attacker: Attacker, mix: Mix, excess: Floats) -> list[int]:
    """Where a sample of the entries that gain by it first leave the free arcs, the commonest first."""
    graph, is_free = attacker.graph, attacker.graph.is_free()
    if not excess.any():
        return []
    points = (np.arange(SAMPLED) + 0.5) / SAMPLED * excess.sum()
    sample, counts = np.unique(np.searchsorted(excess.cumsum(), points), return_counts=True)
    few = Attacker(
        graph._replace(entries=graph.entries[sample], shares=graph.shares[sample]), attacker.work_budget
    )
    uses = np.zeros(len(graph.values))
    for entry, arcs in few.good_response(mix, NARROW_BEAM).routes:
        free = list(takewhile(is_free.__getitem__, arcs))
        uses[graph.heads[free[-1]] if free else few.graph.entries[entry]] += counts[entry]
    return [int(hub) for hub in np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]]


class _Classes:
    """Entries by the hubs that they reach for free."""

    def __init__(self, graph: GameGraph) -> None:
        self._whole, free = graph, graph.is_free()
        self._backwards = adjacency(graph.heads[free], graph.tails[free], len(graph.values))
        self.of_entry: Ints = np.zeros(len(graph.entries), np.int64)
        self.hubs: list[int] = []
        self._reaches: Bools = np.zeros((1, 0), np.bool_)  # [class, hub]

    def widen(self, candidates: list[int]) -> bool:
        """Take twice as many hubs as there are, while the classes stay few. Returns whether it took any."""
        before = len(self.hubs)
        for hub in [hub for hub in candidates if hub not in self.hubs][: max(FIRST_HUBS, 2 * before)]:
            reaches = np.zeros(len(self._whole.values), np.bool_)
            reaches[breadth_first_order(self._backwards, hub, return_predecessors=False)] = True
            keys = 2 * self.of_entry + reaches[self._whole.entries]
            if len(kept := np.flatnonzero(np.bincount(keys))) > MOST_CLASSES:
                break
            self._reaches = np.column_stack([self._reaches[kept // 2], kept % 2 == 1])
            self.of_entry = np.searchsorted(kept, keys)
            self.hubs.append(hub)
        return len(self.hubs) > before

    def graph(self) -> GameGraph:
        """Each class enters at a new node, from which a free arc leads to each of its hubs."""
        whole, (classes, hubs) = self._whole, np.nonzero(self._reaches)
        nodes, count, free = len(whole.values), len(self._reaches), np.zeros(len(hubs), np.int64)
        added = {
            "tails": nodes + classes,
            "heads": np.array(self.hubs)[hubs],
            "edge_of": free,
            "site_of": free,
        }
        added |= {"passes": free + 1.0, "catches": free * 0.0}
        wider = whole._replace(
            values=np.append(whole.values, np.zeros(count)),
            entries=nodes + np.arange(count),
            shares=np.bincount(self.of_entry, whole.shares, count).astype(np.float64),
            **{name: np.append(getattr(whole, name), more) for name, more in added.items()},
        )
        kept = np.flatnonzero(reachable(wider.tails, wider.heads, wider.is_entry())[wider.tails])
        return wider.only(kept[np.argsort(wider.heads[kept], kind="stable")])
